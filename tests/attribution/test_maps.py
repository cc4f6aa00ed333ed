from dataclasses import replace

import pytest
import torch

from benchmarks.peers import plain_lenet, zennit_composite, zennit_relevance
from core import DoubtscopeError, explain
from core.attribution.maps import spread
from core.backbones.lenet.lrp import RULES
from core.model import Relevance

ONE_PIXEL = torch.tensor([[1.0, 0.0], [3.0, 8.0]]).view(2, 2, 1, 1)  # Evidence 2 and 4; variances 1 and 16.


def summarise(maps, shares, measure):
    return maps.mean(0), spread(Relevance(maps, shares, torch.arange(len(shares))), measure)


def test_maps_by_hand():
    _, (aleatoric, epistemic, _) = summarise(ONE_PIXEL, torch.tensor([0.75, 0.25]), "variance")
    assert (float(aleatoric), float(epistemic)) == (0.75, 4.75)


def test_the_thesis_measure_weighs_classes_alike_and_swaps_the_names():
    _, (aleatoric, epistemic, _) = summarise(ONE_PIXEL, torch.tensor([0.75, 0.25]), "thesis")
    assert (float(aleatoric), float(epistemic)) == (8.5, 1)


def test_explain_uses_the_draws_of_predict(colour_model, photos):
    maps = []
    for draw in range(4):
        with zennit_composite(colour_model, "composite").context(plain_lenet(colour_model.weights(4, 9), draw)) as net:
            maps.append(zennit_relevance(net, colour_model.standardise(photos[:1]), 10))
    evidence, parts = summarise(torch.stack(maps), colour_model.predict(photos[0], 4, seed=9).mean(0)[0], "variance")
    for budget in (None, 1):
        ours = explain(replace(colour_model, memory_budget=budget), photos[0], 4, seed=9)
        assert all(
            (got - want).norm() / want.norm() < 1e-3 for got, want in zip(ours, (evidence, *parts), strict=False)
        )


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("shade", [0.0, 0.5, 1.0])
def test_blank_images_give_finite_maps(model, colour_model, rule, shade):
    for each in (model, colour_model):
        assert all(part.isfinite().all() for part in explain(each, torch.full(each.input_shape, shade), rule=rule))


def test_black_pixels_can_carry_relevance(model, digits):
    assert explain(model, digits[3]).evidence[3][digits[3, 0] == 0].abs().max() > 0.01


def test_one_draw_has_no_epistemic_map(model, digits):
    maps = explain(model, digits[0], draws=1)
    assert maps.epistemic.isnan().all()
    assert maps.aleatoric.isfinite().all()


@pytest.mark.parametrize("arguments", [{"method": "magic"}, {"rule": "z"}, {"measure": "x"}, {"draws": 0}])
def test_nonsense_is_refused(model, digits, arguments):
    with pytest.raises(DoubtscopeError):
        explain(model, digits[0], **arguments)
