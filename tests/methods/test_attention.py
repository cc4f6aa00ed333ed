from dataclasses import replace

import pytest
import torch
import torch.nn.functional as F

from benchmarks.peers import plain_lenet
from core import DoubtscopeError, epistemic_score, explain, shift
from core.backbones.lenet.posterior import Members
from core.methods.attention import Attention


@pytest.fixture(scope="module")
def attentive(model):
    start = model.posterior
    guides = torch.stack([start.mean + start.std / 2, start.mean - start.std / 2])
    return replace(model, posterior=Attention(start.architecture, start.mean, start.std, guides, torch.tensor(3.0)))


def test_two_passes_by_hand(model, attentive, digits):
    image = shift(digits[3], "gaussian", 0.5)
    guide = replace(model, posterior=Members(model.posterior.architecture, attentive.posterior.guides))
    blame = explain(guide, image, method="ua-backprop", measure="entropy").total
    blame = (blame - blame.min()) / (blame.max() - blame.min())
    gains = F.avg_pool2d((1 + 3 * (1 - blame) * blame)[None, 2:-2, 2:-2], 2)
    plain = plain_lenet(model.weights(2), 1)
    expected = plain[3:](plain[:3](model.standardise(image[None])) * gains).softmax(1)
    torch.testing.assert_close(attentive.predict(image, 2)[1], expected, atol=1e-4, rtol=0)


def test_an_image_gets_its_own_gains_under_random_sampling(model, attentive, digits):
    images = shift(digits[:9], "gaussian", 0.5)
    whole = attentive.predict(images, sampling="random")
    torch.testing.assert_close(
        attentive.predict(images[7], sampling="random", start=7), whole[:, 7:8], atol=1e-4, rtol=0
    )
    control = replace(attentive, posterior=replace(attentive.posterior, alpha=torch.tensor(0.0)))
    torch.testing.assert_close(control.predict(images, sampling="random"), model.predict(images, sampling="random"))
    assert attentive.predict(torch.zeros(1, 32, 32)).isfinite().all()


@pytest.mark.parametrize("call", [explain, epistemic_score])
def test_maps_and_scores_are_refused_with_the_reason(attentive, digits, call):
    with pytest.raises(DoubtscopeError, match="two passes"):
        call(attentive, digits[0])
