import torch

from core.study.summary import diagnose


def test_parts_that_copy_each_other_are_flagged():
    values = torch.linspace(0.1, 0.5, 50)
    record = {"variance_aleatoric": values, "variance_epistemic": values**2, "variance_total": values + values**2}
    diagnosis = diagnose([record], "variance")
    assert diagnosis["correlation"] == 1
    assert diagnosis["warnings"] == ["The two parts are near copies or mirror images: their rank correlation is 1.00."]
