from dataclasses import replace
from functools import cache

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import Ridge
from sklearn.neighbors import NearestNeighbors

from core import DoubtscopeError, decompose, load_dataset, load_model, shift, train
from core.backbones.backbone import Features
from core.backbones.texture import TEXTURES, texture
from core.measures.metrics import auroc
from core.methods.familiarity import SHIFTS
from core.methods.familiarity.examples import CLEAN, Examples
from core.methods.familiarity.head import Odds, draws_of, mean_of
from core.methods.familiarity.landmarks import CLEAN_RIDGE, LEAST_DISTANCE, SHRINKAGE, Cues, Landmarks
from core.methods.familiarity.rehearsal import rehearse
from core.methods.model_files import save_model
from core.training.copies import damaged_copies

DIGITS = load_dataset("mnist-sample")
KNOWN = DIGITS.take((DIGITS.labels < 7).nonzero()[:, 0])
NEW = DIGITS.images[DIGITS.labels >= 7]
CUDA = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")


@cache
def fitted(device="cpu"):
    return train((KNOWN.images[:400], KNOWN.labels[:400]), backbone="mnist-point", device=device, say=str)


def epistemic(model, images):
    return decompose(model.predict(images)).epistemic


def odds(foreign, damaged=-50.0):
    values = {"damaged": damaged, "new": foreign, "graphic": -50.0, "new_if_damaged": 50.0}
    return Odds(*(torch.tensor([values.get(name, 0.0)]) for name in Odds._fields))


def test_the_draws_of_a_foreign_image_each_insist_on_a_class():
    draws = draws_of(torch.tensor([[0.5, 0.125, 0.375]]), torch.tensor([50.0]), 4)
    torch.testing.assert_close(draws[:, 0], torch.tensor([[1, 0, 0], [1, 0, 0], [0, 0.5, 0.5], [0, 0, 1]]))


def test_doubt_is_epistemic_for_a_new_class_and_aleatoric_if_damage_hides_it():
    logits = torch.tensor([[30.0, 0, 0, 0, -1, -1]])

    def parts(odds):
        return [float(part) for part in decompose(draws_of(mean_of(logits, odds), odds.foreign, 16))[:2]]

    assert parts(odds(-50.0)) == pytest.approx([0, 0], abs=1e-6)
    assert parts(odds(50.0)) == pytest.approx([0, 0.75], abs=0.04)
    assert parts(odds(0.0, damaged=50.0)) == pytest.approx([5 / 6, 0], abs=1e-3)


@given(st.integers(2, 40), st.integers(1, 30), st.integers(0, 1000))
def test_the_label_stays_and_the_epistemic_part_follows_the_odds(classes, count, seed):
    logits = 3 * torch.randn(1, classes, generator=torch.Generator().manual_seed(seed))
    foreign = torch.linspace(-4, 8, 25)
    means = torch.cat([mean_of(logits, odds(float(each))) for each in foreign])
    draws = draws_of(means, foreign, count)
    torch.testing.assert_close(draws.mean(0), means, atol=1e-5, rtol=0)
    assert draws.min() > -1e-6
    assert (draws.mean(0).argmax(1) == logits.argmax()).all()
    if count > 1:
        same_mean = draws_of(means[:1].expand(25, -1), foreign, count)
        assert decompose(same_mean.clamp_min(0)).epistemic.diff().min() > -1e-6


def test_the_cues_are_what_plain_versions_give():
    generator = torch.Generator().manual_seed(0)
    points, graphics, asked = (torch.randn(count, 9, generator=generator) + 1 for count in (90, 10, 7))
    labels, shifts = torch.arange(90) % 3 * 2, torch.where(torch.arange(90) < 45, CLEAN, 0)
    textures = torch.randn(97, TEXTURES, generator=generator)
    examples = Examples(Features(points, None, textures[:90]), labels, torch.arange(90) % 45, shifts, shifts + 1.0)
    cues = Cues(*Landmarks.of(examples, graphics).cues(Features(asked, None, textures[90:])).T.numpy())

    points, graphics, asked = (torch.nn.functional.normalize(each[:, :-1]) for each in (points, graphics, asked))

    def distance(known):
        nearest = NearestNeighbors(n_neighbors=5, metric="cosine").fit(known).kneighbors(asked)[0]
        return torch.tensor(nearest.mean(1) + LEAST_DISTANCE).log().numpy()

    def mahalanobis(means, deviations):
        covariance = deviations.T.cov(correction=0)
        inverse = ((1 - SHRINKAGE) * covariance + SHRINKAGE * covariance.trace() / 8 * torch.eye(8)).inverse()
        return torch.tensor([min((x - mean) @ inverse @ (x - mean) for mean in means) for x in asked]).log1p().numpy()

    clean, labels = points[:45], labels[:45] // 2
    means = torch.stack([clean[labels == each].mean(0) for each in range(3)])
    within = mahalanobis(means, clean - means[labels])
    claims = Ridge(45 * CLEAN_RIDGE).fit(clean, torch.eye(3)[labels]).predict(asked)
    assert cues.distance == pytest.approx(distance(points), abs=0.02)
    assert cues.clean_distance == pytest.approx(distance(clean), abs=0.02)
    assert cues.graphic == pytest.approx(distance(points) - distance(graphics), abs=0.03)
    assert cues.mahalanobis == pytest.approx(within, abs=2e-3)
    assert cues.relative_mahalanobis == pytest.approx(within - mahalanobis([clean.mean(0)], clean), abs=2e-3)
    assert cues.no_class == pytest.approx(-claims.max(1), abs=1e-4)


def test_an_images_copies_do_not_depend_on_which_other_shifts_are_offered():
    image, fewer = load_dataset("cifar10-sample").images[0, :, :20], SHIFTS[1:]
    pairs = list(zip(damaged_copies(image, 40, SHIFTS, 0), damaged_copies(image, 40, fewer, 0), strict=True))
    assert {copy.shift for copy, _ in pairs} == set(range(len(SHIFTS)))
    assert not any(copy.image.equal(image) for copy, _ in pairs if copy.severity > 0.1)
    for copy, other in pairs:
        assert copy.image.shape == image.shape
        assert copy.image.equal(other.image) == (SHIFTS[copy.shift] in fewer)


@pytest.mark.parametrize("shape", [(1, 3, 3), (3, 8, 50), (4, 33, 17)])
def test_texture_and_its_gradient_are_finite_for_blank_and_unclipped_images_of_any_size(shape):
    images = torch.stack([torch.full(shape, shade) for shade in (0.0, 1.0, 9.0, -9.0)]).requires_grad_()
    found = texture(images)
    assert found.shape == (4, TEXTURES)
    assert found.isfinite().all()
    assert torch.autograd.grad(found.sum(), images)[0].isfinite().all()


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=CUDA)])
def test_new_classes_are_epistemic_and_noise_is_aleatoric(device, tmp_path):
    model, unseen = fitted(device), KNOWN.images[400:]
    noisy = torch.cat([shift(unseen, "gaussian", 0.6), shift(unseen, "box", 22)])
    new = epistemic(model, NEW)
    assert auroc(epistemic(model, unseen), new) > 0.9
    assert auroc(epistemic(model, noisy), new) > 0.9
    aleatoric = [decompose(model.predict(each)).aleatoric.mean() for each in (unseen, NEW, noisy)]
    assert max(aleatoric[:2]) < aleatoric[2] / 2
    assert (model.predict(unseen).mean(0).argmax(1).cpu() == KNOWN.labels[400:]).float().mean() > 0.95
    again = load_model(save_model(model, tmp_path / "model.safetensors"), "cpu")
    torch.testing.assert_close(again.predict(NEW), model.predict(NEW).cpu(), atol=1e-3, rtol=0)


def test_a_start_keeps_its_labels_and_borrows_another_backbone():
    start, data = load_model("mnist-point", "cpu"), (DIGITS.images[:80], DIGITS.labels[:80])
    model = train(data, start=start, backbone="cifar10-point", say=str)
    images = torch.cat([shift(DIGITS.images[:100], "gaussian", 0.5), load_dataset("letters-sample").images[:100]])
    assert model.predict(images).mean(0).argmax(1).equal(start.predict(images)[0].argmax(1))


def test_two_classes_are_enough_and_one_is_not():
    two = DIGITS.take((DIGITS.labels < 2).nonzero()[:, 0])
    model = train((two.images[:60], two.labels[:60]), backbone="mnist-point", say=str)
    assert auroc(epistemic(model, two.images[60:]), epistemic(model, NEW)) > 0.9
    examples = Examples(Features(torch.rand(40, 5)), *[torch.zeros(40).long()] * 2, *[torch.full((40,), CLEAN)] * 2)
    with pytest.raises(DoubtscopeError, match="at least two classes"):
        rehearse(examples, torch.rand(9, 5), max)


def test_a_file_whose_parts_do_not_fit_is_refused(tmp_path):
    model = fitted()
    damaged = replace(model, fitted=replace(model.fitted, severities=model.fitted.severities[1:]))
    with pytest.raises(DoubtscopeError, match="damaged"):
        load_model(save_model(damaged, tmp_path / "model.safetensors"))
