import pytest
import torch
import torch.nn.functional as F

from core.backbones.lenet.pooled_convolution import convolve_and_pool


@pytest.mark.parametrize("groups", [1, 3])
def test_values_and_gradients_equal_a_convolutions(groups):
    generator = torch.Generator().manual_seed(0)
    shapes = (groups, 2, 14, 14, 5), (3, 4, 2, 5, 5), (3, 4)
    maps, weight, bias = inputs = [torch.randn(shape, generator=generator, dtype=torch.float64) for shape in shapes]
    maps[..., 0] = 1  # A blank image, where all four places of every pool tie.
    for each in inputs:
        each.requires_grad_()
    ours = convolve_and_pool(*inputs).flatten(0, 1).movedim(-1, 0)
    plain = F.conv2d(maps.flatten(0, 1).movedim(-1, 0), weight.flatten(0, 1), bias.flatten(), groups=groups)
    plain = F.max_pool2d(plain.relu(), 2)
    torch.testing.assert_close(ours, plain)
    got, expected = (torch.autograd.grad(each.square().sum(), inputs) for each in (ours, plain))
    torch.testing.assert_close((got[0][..., 1:], *got[1:]), (expected[0][..., 1:], *expected[1:]))
