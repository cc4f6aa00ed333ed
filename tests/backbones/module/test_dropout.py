"""All of a network's dropout is on together. The oracle is the module in training mode, with norms in evaluation."""

from copy import deepcopy

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torchvision.ops import StochasticDepth

from core import wrap

IMAGES = torch.rand(6, 1, 8, 8, generator=torch.Generator().manual_seed(0))


class Calls(nn.Module):
    def __init__(self, function, layer=None):
        super().__init__()
        self.function, self.layer = function, layer

    def forward(self, values):
        return self.function(self, values)


def attend(rate):
    return lambda x: F.scaled_dot_product_attention(*[x[:, None]] * 3, dropout_p=rate)[:, 0]


# Each takes and gives tokens [N,8,8].
KINDS = {
    "attention": lambda: Calls(
        lambda m, x: m.layer(x, x, x, need_weights=False)[0], nn.MultiheadAttention(8, 2, 0.5, batch_first=True)
    ),
    "encoder layer": lambda: nn.TransformerEncoderLayer(8, 2, 16, 0.4, batch_first=True),
    "encoder with the tokens first": lambda: Calls(
        lambda m, x: m.layer(x.transpose(0, 1)).transpose(0, 1), nn.TransformerEncoderLayer(8, 2, 16, 0.4)
    ),
    "fused attention": lambda: Calls(lambda m, x: attend(0.5 if m.training else 0)(x)),
    "fused attention, always on": lambda: Calls(lambda m, x: attend(0.5)(x)),
    "recurrent": lambda: Calls(lambda m, x: m.layer(x)[0], nn.LSTM(8, 8, 2, batch_first=True, dropout=0.7)),
    "alpha": lambda: nn.AlphaDropout(0.4),
    "drop path": lambda: Calls(lambda m, x: x + m.layer(x), StochasticDepth(0.3, "row")),
    "behind a condition": lambda: Calls(lambda m, x: F.dropout(x, 0.5) if m.training else x),
    "scripted": lambda: torch.jit.script(nn.Dropout(0.5)),
}


def network(middle, head=0.02):
    with torch.random.fork_rng():
        torch.manual_seed(0)
        layers = nn.BatchNorm2d(1), nn.Flatten(1, 2), middle(), nn.Flatten(), nn.Dropout(head), nn.Linear(64, 4)
        return nn.Sequential(*layers).requires_grad_(False)


@pytest.mark.parametrize("middle", KINDS.values(), ids=KINDS)
def test_each_kind_is_on_beside_head_dropout(middle):
    module = network(middle)
    model, oracle = wrap(module, (1, 8, 8), device="cpu"), deepcopy(module).train()
    oracle[0].eval()
    with torch.random.fork_rng():
        torch.manual_seed(1)
        expected = oracle(IMAGES[:1].repeat(2000, 1, 1, 1))
    got = model.logits(IMAGES[:1], 300)[:, 0]
    assert model.behaviour.draws.method == "dropout"
    assert float(got.var(0).sum()) == pytest.approx(float(expected.var(0).sum()), rel=0.2)
    assert ((got.mean(0) - expected.mean(0)).abs() < 0.25 * expected.std(0)).all()

    alone = torch.cat([model.predict(image, 5) for image in IMAGES], dim=1)
    torch.testing.assert_close(model.predict(IMAGES, 5), alone)
    own = model.predict(IMAGES[:1].expand(6, -1, -1, -1), 5, "random")
    assert own.std(1).mean() > 0.3 * alone.std(0).mean()


def test_a_rare_drop_path_is_found_and_shared_by_all_images():
    model = wrap(network(lambda: StochasticDepth(0.01, "row"), head=0), (1, 8, 8), device="cpu")
    logits = model.logits(IMAGES[:1].expand(4, -1, -1, -1), 400)
    assert len(logits[:, 0, 0].unique()) == 2
    assert logits.std(1).max() < 1e-6


@pytest.mark.parametrize("middle", [nn.Identity, KINDS["behind a condition"], KINDS["attention"]])
def test_a_draw_takes_one_pass_for_a_whole_batch(middle):
    passes, module = [], network(middle)
    module.register_forward_hook(lambda *_: passes.append(1))
    model = wrap(module, (1, 8, 8), device="cpu")
    model.predict(IMAGES, 1)
    passes.clear()
    model.predict(IMAGES, 5)
    assert len(passes) == 5


def test_nothing_else_of_training_mode_is_switched_on():
    class Cooled(nn.Module):
        def forward(self, logits):
            return logits if self.training else logits / 4

    class NeedsLabels(nn.Module):
        def forward(self, logits, labels=None):
            return F.cross_entropy(logits, labels) if self.training else logits

    class OwnNorm(nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("centre", torch.zeros(4))

        def forward(self, logits):
            if self.training:
                self.centre.lerp_(logits.mean(0), 0.1)
            return logits - self.centre

    inner = network(KINDS["alpha"])
    model = wrap(nn.Sequential(inner, Cooled(), NeedsLabels(), OwnNorm()), (1, 8, 8), device="cpu")
    torch.testing.assert_close(model.logits(IMAGES, 3), wrap(inner, (1, 8, 8), device="cpu").logits(IMAGES, 3) / 4)
    assert "NeedsLabels, OwnNorm" in model.card.recognised
