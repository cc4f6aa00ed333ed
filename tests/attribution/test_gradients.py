from functools import partial

import pytest
import torch
import torch.nn.functional as F
from captum.attr import IntegratedGradients, Occlusion, Saliency

from benchmarks.peers import plain_lenet
from core import DoubtscopeError, decompose, explain, load_model, shift
from core.attribution import HEATMAPS
from core.attribution.blur import blurred
from core.measures.uncertainty import PARTS


def plain_uncertainty(model, part, images):
    probs = (
        torch.stack([plain_lenet(model.weights(4), t)(model.standardise(images)) for t in range(4)]).double().softmax(2)
    )
    total, aleatoric = (-(p * p.log()).sum(-1) for p in (probs.mean(0), probs))
    return {"total": total, "aleatoric": aleatoric.mean(0), "epistemic": total - aleatoric.mean(0)}[part]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("part", PARTS)
def test_three_maps_equal_captums(colour_model, photos, part):
    forward, image = partial(plain_uncertainty, colour_model, part), photos[2:3]
    expected = {
        "gradient": Saliency(forward).attribute(image.clone()).sum(1),
        "integrated-gradients": IntegratedGradients(forward)
        .attribute(image, n_steps=32, method="riemann_middle")
        .sum(1),
        "occlusion": Occlusion(forward).attribute(image, (3, 4, 4), (3, 2, 2), perturbations_per_eval=225)[:, 0],
    }
    for method, theirs in expected.items():
        ours = getattr(explain(colour_model, image, 4, method=method, measure="entropy"), part)
        assert (ours - theirs[0]).norm() / theirs.norm() < 2e-3, method


@pytest.mark.parametrize("measure", ["entropy", "variance"])
@pytest.mark.parametrize("name", ["mnist-variational", "mnist-laplace", "cifar10-ensemble"])
def test_ua_backprop_is_non_negative_and_sums_to_the_uncertainty(name, measure, digits):
    model = load_model(name, "cpu", memory_budget=2**22)
    for image in (digits[3], shift(digits[3], "gaussian", 0.6)):
        maps = explain(model, image, 9, 4, method="ua-backprop", measure=measure)
        for part, value in decompose(model.predict(image, 9, seed=4), measure)._asdict().items():
            assert getattr(maps, part).min() >= 0
            assert float(getattr(maps, part).sum()) == pytest.approx(float(value), rel=1e-3)


def test_ua_backprop_equals_a_plain_loop(colour_model, photos):
    probs, expected = colour_model.predict(photos[2], 2)[:, 0], torch.zeros(32, 32)
    by_class = -probs.mean(0) * probs.mean(0).log()
    for draw, p in enumerate(probs):
        net, x = plain_lenet(colour_model.weights(2), draw), colour_model.standardise(photos[2:3]).requires_grad_()
        first = net[0](x)
        second = net[1:4](first)
        for i, logit in enumerate(net[4:](second)[0]):
            at_input, *at_outputs = torch.autograd.grad(logit, [x, first, second], retain_graph=True)
            full = (x.detach() * at_input).abs().sum((0, 1))
            for gradient, layer in zip(at_outputs, (net[0], net[3]), strict=True):
                full += F.interpolate((gradient * layer.bias[:, None, None]).abs(), 32, mode="bilinear").sum((0, 1))
            pixels = ((full - full.min()) / (full.max() - full.min()) / 0.3).flatten().softmax(0).view(32, 32)
            share = sum(by_class[j] * ((torch.eye(10)[j] - p) / 0.08).softmax(0)[i] for j in range(10))
            expected += share * pixels / 2
    ours = explain(colour_model, photos[2], 2, method="ua-backprop", measure="entropy").total
    torch.testing.assert_close(ours, expected, rtol=1e-3, atol=0)


def test_the_blur_gradient_finds_the_pixel_that_a_linear_model_hinges_on():
    from core.attribution.gradients import blur_gradient

    def logits(images):  # Undecided while pixel (5, 9) is white.
        return torch.stack([8 * (1 - images[:, 0, 5, 9]), torch.zeros(len(images))], dim=1).expand(2, -1, -1)

    image = torch.zeros(1, 32, 32)
    image[0, 5, 9] = image[0, 20, 20] = 1
    total = blur_gradient(logits, image, "variance")[2]
    assert total.nonzero().tolist() == [[5, 9]]
    # From a lead of 0 to one of 6 the total variance falls by 0.495, and blurring moves the lead by nearly 8.
    assert float(total[5, 9]) == pytest.approx(0.495 / 6 * 8 * float((image - blurred(image))[0, 5, 9]), rel=0.06)


@pytest.mark.parametrize("method", HEATMAPS)
def test_blank_images_give_finite_maps_and_one_draw_has_no_epistemic_map(model, method):
    for shade in (0.0, 1.0):
        maps = explain(model, torch.full((1, 32, 32), shade), 3, method=method, measure="entropy")
        assert all(each.isfinite().all() for each in maps)
    single = explain(model, torch.zeros(1, 32, 32), 1, method=method)
    assert single.epistemic.isnan().all()
    assert single.total.isfinite().all()


def test_what_cannot_be_supported_is_refused_with_the_reason(model, digits):
    with pytest.raises(DoubtscopeError, match="sum over classes"):
        explain(model, digits[0], method="ua-backprop", measure="thesis")
