import pytest
import torch

from benchmarks.peers import plain_lenet, zennit_composite, zennit_relevance
from core import shift
from core.backbones.lenet.lrp import RULES, relevance
from core.backbones.lenet.stacked import Layer


def bounds(model):
    return tuple(model.standardise(torch.full((1, *model.input_shape), shade)) for shade in (0.0, 1.0))


@pytest.mark.parametrize("rule", RULES)
def test_every_draw_and_class_matches_zennit(model, colour_model, digits, photos, rule):
    for each, image in (
        (model, digits[3:4]),
        (model, shift(digits[5:6], "gaussian", 0.3)),
        (colour_model, photos[1:2]),
    ):
        weights, standardised = each.weights(3), each.standardise(image)
        ours, _ = relevance(standardised, weights, rule, bounds(each))
        for draw in range(3):
            with zennit_composite(each, rule).context(plain_lenet(weights, draw)) as network:
                expected = zennit_relevance(network, standardised, 10)
            assert ((ours[draw] - expected).norm(dim=(1, 2)) / expected.norm(dim=(1, 2))).max() < 2e-3


@pytest.mark.parametrize("rule", RULES)
def test_without_biases_relevance_is_conserved(colour_model, photos, rule):
    weights = tuple(Layer(layer.weight, torch.zeros_like(layer.bias)) for layer in colour_model.weights(5))
    maps, logits = relevance(colour_model.standardise(photos[:1]), weights, rule, bounds(colour_model))
    # α 1, β 0 follows positive contributions only, and a negative logit may have none.
    kept = logits > 0 if rule == "alpha-beta" else logits.isfinite()
    torch.testing.assert_close(maps.sum((2, 3))[kept], logits[kept], atol=2e-3, rtol=1e-3)
