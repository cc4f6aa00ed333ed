import torch

from core.training.muon import orthogonalise


def test_singular_vectors_stay_and_singular_values_draw_near_one():
    left, _, right = torch.linalg.svd(torch.randn(2, 4, 9, generator=torch.Generator().manual_seed(0)), False)
    values = left.mT @ orthogonalise(left * torch.tensor([50, 20, 5, 2]) @ right) @ right.mT
    diagonal = values.diagonal(dim1=1, dim2=2)
    torch.testing.assert_close(values, diagonal.diag_embed(), atol=1e-4, rtol=0)
    assert ((diagonal - 1).abs() < 0.35).all()
