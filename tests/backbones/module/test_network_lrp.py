"""LRP for a user's network: against Zennit, by conservation, and alike for every way of writing one network."""

from copy import deepcopy

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torchvision.models.resnet import BasicBlock, Bottleneck, ResNet
from zennit import composites, rules, types
from zennit.layer import Sum
from zennit.torchvision import ResNetCanonizer

from core import DoubtscopeError, explain, wrap
from core.analysis.one_image import examine
from core.analysis.settings import Settings
from core.backbones.lenet.lrp import RULES

IMAGE = torch.rand(3, 16, 16, generator=torch.Generator().manual_seed(0))
MEAN, STD = torch.tensor([0.4, 0.5, 0.6]).view(3, 1, 1), torch.tensor([0.2, 0.3, 0.25]).view(3, 1, 1)


def standardise(images):
    return (images - MEAN) / STD


@pytest.fixture(autouse=True)
def seeded():
    with torch.random.fork_rng():
        torch.manual_seed(0)
        yield


def with_real_norms(module):
    for norm in (each for each in module.modules() if hasattr(each, "running_mean")):
        norm.weight.data.normal_(0.7, 0.6)
        norm.bias.data.normal_(0, 0.2)
        norm.running_mean.normal_(0, 0.2)
        norm.running_var.uniform_(0.5, 2)
    return module.eval()


def evidence(module, rule, preprocess=None):
    """Two equal members give the network's own maps, without any noise on its weights."""
    return explain(wrap([module, module], (3, 16, 16), preprocess, device="cpu"), IMAGE, 2, rule=rule).evidence


def zennit_evidence(module, rule):
    bounds = [standardise(torch.full_like(IMAGE[None], shade)) for shade in (0, 1)]
    canonizers = [ResNetCanonizer()]
    if rule == "composite":
        composite = composites.EpsilonGammaBox(*bounds, canonizers=canonizers)
    else:
        hook = rules.Epsilon() if rule == "epsilon" else rules.AlphaBeta(alpha=1, beta=0)
        shared = [(types.Activation, rules.Pass()), (types.BatchNorm, rules.Pass())]
        shared += [(Sum, rules.Norm()), (types.AvgPool, rules.Norm())]
        composite = composites.LayerMapComposite([*shared, (types.Linear, hook)], canonizers=canonizers)
    with composite.context(deepcopy(module)) as network:
        copies = standardise(IMAGE).repeat(4, 1, 1, 1).requires_grad_()
        logits = network(copies)
        return torch.autograd.grad(logits, copies, logits.detach() * torch.eye(4))[0].sum(1)


def assert_alike(got, expected):
    assert expected.norm() > 0
    assert (got - expected).norm() < 5e-3 * expected.norm()


def plain_cnn():
    return nn.Sequential(
        nn.Conv2d(3, 6, 3, padding=1), nn.BatchNorm2d(6), nn.ReLU(), nn.AvgPool2d(2),
        nn.Conv2d(6, 6, 3, groups=2), nn.LeakyReLU(0.2), nn.ConvTranspose2d(6, 4, 3), nn.BatchNorm2d(4), nn.SiLU(),
        nn.MaxPool2d(2), nn.Flatten(), nn.Linear(64, 9), nn.BatchNorm1d(9), nn.Tanh(), nn.Linear(9, 4),
    )  # fmt: skip


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize(
    "build",
    [plain_cnn, lambda: ResNet(BasicBlock, [2, 1, 1, 1], 4), lambda: ResNet(Bottleneck, [1, 1, 1, 1], 4, 1, 1, 8)],
    ids=["plain", "basic blocks", "bottlenecks"],
)
def test_it_matches_zennit(build, rule):
    module = with_real_norms(build())
    assert_alike(evidence(module, rule, standardise), zennit_evidence(module, rule))


class Written(nn.Module):
    """Layers in the order given, and any function of them."""

    def __init__(self, run, **layers):
        super().__init__()
        self.run = run
        for name, layer in layers.items():
            self.add_module(name, layer)

    def forward(self, images):
        return self.run(self, images)


def usual(n, x):
    x = n.n1(n.c1(standardise(x))).relu()
    x = (x + n.n2(n.c2(x))).relu()
    return n.head(F.avg_pool2d(x, 14).flatten(1))


def by_hand(norm, x):
    scale = norm.weight / (norm.running_var + norm.eps).sqrt()
    return (x - norm.running_mean[:, None, None]) * scale[:, None, None] + norm.bias[:, None, None]


def functional(n, x):
    x = F.conv2d(standardise(x), n.c1.weight) + n.c1.bias[:, None, None]
    x = by_hand(n.n1, x).clamp(min=0)
    x = torch.stack([x, by_hand(n.n2, n.c2(x))]).sum(0)
    return (x * (x > 0)).mean((2, 3)) @ n.head.weight.T + n.head.bias


def in_place(n, x):
    for channel in range(3):
        x[:, channel] = (x[:, channel] - MEAN[channel]) / STD[channel]
    x = n.n1(n.c1(x))
    x.view(-1).relu_()
    y = n.n2(n.c2(x))
    y += x
    return n.head(F.adaptive_avg_pool2d(y.relu_(), 1).view(len(x), -1))


def in_pieces(n, x):
    x = torch.cat([(x[:, [each]] * 255 - 255 * MEAN[each]) / (255 * STD[each]) for each in range(3)], 1)
    x = n.n1(n.c1(x.contiguous(memory_format=torch.channels_last))).relu()
    y = n.n2(n.c2(x))
    x = torch.cat([(a + b).relu() for a, b in zip(x.chunk(2, 1), y.chunk(2, 1), strict=True)], 1)
    return n.head(x.flatten(2).mean(2))


WRITINGS = {
    "functional": functional,
    "in place": in_place,
    "in pieces": in_pieces,
    "log softmax": lambda n, x: F.log_softmax(usual(n, x), 1),
    "log of softmax": lambda n, x: usual(n, x).softmax(1).log(),
    "less logsumexp": lambda n, x: (z := usual(n, x)) - z.logsumexp(1, keepdim=True),
    "an unused branch": lambda n, x: {"doubt": x.std(), "logits": usual(n, x)},
}


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("writing", WRITINGS.values(), ids=WRITINGS)
def test_the_way_of_writing_a_network_changes_no_map(writing, rule):
    layers = {"c1": nn.Conv2d(3, 6, 3), "n1": nn.BatchNorm2d(6), "c2": nn.Conv2d(6, 6, 3, padding=1)}
    layers |= {"n2": nn.BatchNorm2d(6), "head": nn.Linear(6, 4)}
    expected = evidence(with_real_norms(Written(usual, **layers)), rule)
    assert_alike(evidence(Written(writing, **dict(sorted(layers.items()))), rule), expected)


@pytest.mark.parametrize("rule", RULES)
def test_preprocessing_inside_and_outside_gives_the_same_map_on_the_images_own_pixels(rule):
    module = with_real_norms(plain_cnn())
    expected = evidence(module, rule, standardise)
    assert_alike(evidence(Written(lambda n, x: n.net(standardise(x)), net=module), rule), expected)
    mirrored = wrap([module, module], 16, lambda x: standardise(x.flip(3)), device="cpu")
    assert_alike(explain(mirrored, IMAGE.flip(2), 2, rule=rule).evidence.flip(2), expected)


def branching(n, x):
    x = n.stem(F.interpolate(x[..., 2:, 2:], 20, mode="bilinear")).relu()
    for _ in range(2):
        x = x + n.reused(x).relu()
    wide = torch.cat([x * x.sigmoid(), F.max_pool2d(F.pad(x, (1, 1, 1, 1)), 3, 1), F.gelu(n.reused(x))], 1)
    wide = F.relu6(F.pad(wide, (1, 1, 1, 1), "circular"), inplace=True).masked_fill(torch.eye(20).bool(), 0)
    wide = wide.view(-1, 3, 6, 20, 20).transpose(1, 2).contiguous().view(-1, 18, 20, 20)
    return n.head(F.interpolate(wide, scale_factor=2).mean((2, 3)) + wide.amax((2, 3)))


@pytest.mark.parametrize("rule", RULES)
def test_without_biases_the_maps_sum_to_the_logits(rule):
    layers = nn.Conv2d(3, 6, 3, bias=False), nn.Conv2d(6, 6, 3, padding=1, bias=False), nn.Linear(18, 4, bias=False)
    module = Written(branching, **dict(zip(("stem", "reused", "head"), layers, strict=True)))
    maps = evidence(module, rule)
    torch.testing.assert_close(maps.sum((1, 2)), module(IMAGE[None])[0].detach(), rtol=5e-3, atol=1e-4)
    assert not maps[:, :2].any()  # These rows are cropped away.


def test_with_a_norm_that_cannot_be_folded_epsilon_is_still_gradient_times_input():
    layers = nn.Conv2d(3, 4, 3), nn.ReLU(), nn.BatchNorm2d(4), nn.Conv2d(4, 2, 3), nn.PReLU(), nn.Flatten()
    module = with_real_norms(nn.Sequential(*layers, nn.Linear(288, 4)))
    gradients = torch.func.jacrev(lambda image: module(image[None])[0])(IMAGE).detach()
    assert_alike(evidence(module, "epsilon"), (gradients * IMAGE).sum(1))


def around(middle):
    return Written(lambda n, x: n.head(middle(n.stem(x)).flatten(1)), stem=nn.Conv2d(3, 2, 3), head=nn.Linear(392, 4))


UNRULED = {
    "layer_norm": lambda x: F.layer_norm(x, (14, 14)),
    "group_norm": lambda x: F.group_norm(x, 1),
    "batch_norm": lambda x: F.instance_norm(x),
    "product of two": lambda x: x * x.mean((2, 3), keepdim=True).sigmoid(),
    "mm": lambda x: x @ x.mT,
    "softmax": lambda x: x.softmax(1),
    "sin": torch.sin,
    "to_copy": lambda x: x + (9 * x).long() / 9,
}


@pytest.mark.parametrize(("name", "middle"), UNRULED.items(), ids=UNRULED)
def test_an_operation_without_a_rule_is_named_and_the_gradient_maps_are_offered(name, middle):
    model = wrap(around(middle), 16, device="cpu")
    with pytest.raises(DoubtscopeError, match=f"no rule.*{name}.*blur-gradient") as raised:
        explain(model, IMAGE, 2)
    assert examine(model, IMAGE, Settings(method="lrp", draws=2)).why_no_maps == str(raised.value)
    assert examine(model, IMAGE, Settings(draws=2)).maps.total.max() > 0


def test_a_network_that_keeps_its_features_can_still_be_copied_afterwards():
    def keeping(n, x):
        n.features = n.stem(x)
        return n.features.mean((2, 3))

    model = wrap(Written(keeping, stem=nn.Conv2d(3, 4, 3)), 16, device="cpu")
    explain(model, IMAGE, 2)
    assert model.on(torch.device("cpu")).predict(IMAGE).equal(model.predict(IMAGE))


def test_a_network_that_answers_otherwise_when_traced_is_refused():
    model = wrap(around(lambda x: x.flip(1) if torch._is_functional_tensor(x) else x), 16, device="cpu")
    with pytest.raises(DoubtscopeError, match="other logits"):
        explain(model, IMAGE, 2)
