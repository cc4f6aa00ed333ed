import json

import pytest
import torch

from core import decompose, shift
from core.analysis.one_image import examine, predict_one, sweep
from core.analysis.settings import Settings


def test_the_result_is_what_the_library_gives(model, digits):
    result = examine(model, digits[3], Settings(gaussian=0.4, box=12, left=30, top=2, seed=5))
    expected = shift(shift(digits[3], "gaussian", 0.4, seed=5), "box", 12, corner=(20, 2))
    assert result.image.equal(expected)
    assert result.prediction.parts["epistemic"].value == float(decompose(model.predict(expected, seed=5)).epistemic)
    assert result.unshifted.probs.equal(model.predict(digits[3], seed=5)[:, 0])


@pytest.mark.parametrize("sampling", ["fixed", "random"])
@pytest.mark.parametrize(("field", "level"), [("gaussian", 0.6), ("poisson", 0.3), ("box", 17), ("level", 45.0)])
def test_the_curve_passes_through_the_result(model, digits, sampling, field, level):
    settings = Settings(sampling=sampling, repeat=3, **{field: level})
    curve, parts = sweep(model, digits[3], settings, field), examine(model, digits[3], settings).prediction.parts
    for name, values in curve.parts.items():
        assert values[curve.levels.index(level)] == pytest.approx(parts[name].value, rel=1e-3)


def test_percentiles_of_clean_digits_are_uniform(model, digits):
    ranks = torch.tensor([predict_one(model, image, Settings()).parts["total"].percentile for image in digits[:400]])
    assert ranks.float().quantile(torch.tensor([0.1, 0.5, 0.9])).tolist() == pytest.approx([10, 50, 90], abs=8)


def test_one_draw_gives_null_and_never_nan(model, digits):
    numbers = json.loads(json.dumps(examine(model, digits[0], Settings(draws=1)).as_dict(), allow_nan=False))
    assert numbers["epistemic"] is None


def test_the_predictions_evidence_alone_is_that_among_all(model, digits):
    from core.analysis.one_image import with_all_evidence

    result = examine(model, digits[3], Settings(gaussian=0.2))
    whole = with_all_evidence(result).maps
    assert (result.maps.classes.tolist(), len(whole.evidence)) == ([3], 10)
    torch.testing.assert_close(result.maps.evidence[0], whole.evidence[3])
    assert whole.epistemic.equal(result.maps.epistemic)
