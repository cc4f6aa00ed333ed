import math
from dataclasses import replace

import pytest
import torch
import torch.nn.functional as F

from core import DoubtscopeError, load_dataset
from core.methods.fitting import train
from core.methods.method import recipe_for
from core.methods.variational import elbo_loss, kl
from core.study.planning import make_plan
from core.study.run import run_study
from core.training.augmentation import augment
from core.training.recipe import Recipe
from core.training.splits import split

QUICK = Recipe("variational", epochs=4, beta=0.1, validation=200, batch_size=32, translate=1)


def test_the_loss_is_the_tempered_elbo_per_example(model):
    moments = model.posterior.mean, model.posterior.std
    loss = elbo_loss(torch.zeros(1, 5, 10), torch.arange(5), *moments, replace(QUICK, beta=0.3), count=1000)
    assert float(loss) == pytest.approx(math.log(10) + 0.3 * float(kl(*moments, 0.1)) / 1000)


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_training_learns_and_sigma_moves(small_mnist, device):
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("no CUDA device")
    before = torch.get_rng_state()
    model = train("mnist", QUICK, device)
    assert torch.get_rng_state().equal(before)
    assert model.card.figures["validation"].accuracy > 0.85
    assert model.posterior.std.mean() > 1.2 * F.softplus(torch.tensor(QUICK.initial_rho))
    assert len(model.card.lineage.history) == 4


def test_the_seed_decides_the_weights(small_mnist):
    first, again, other = (train("mnist", replace(QUICK, epochs=1, images=100, seed=seed), "cpu") for seed in (0, 0, 1))
    assert first.fingerprint == again.fingerprint != other.fingerprint


def test_the_embedded_digits_are_left_out(small_mnist):
    training, validation = ({image.tobytes() for image in part.pixels} for part in split("mnist", QUICK)[:2])
    embedded = {image.tobytes() for image in load_dataset("mnist-sample").pixels}
    assert (len(training), len(validation)) == (1800, 200)
    assert not training & validation
    assert not (training | validation) & embedded


def test_a_model_of_the_sample_is_studied_on_the_rest(tmp_path):
    recipe, sample = recipe_for("mnist-sample", "dropout", epochs=1, images=250), load_dataset("mnist-sample")
    model = train("mnist-sample", recipe, "cpu")
    plan = make_plan(model, "mnist-sample", draws=2, shifts=["blend"], samplings=["fixed"])
    studied = run_study(model, plan, tmp_path).record(plan.conditions[-1])
    used = {image.tobytes() for part in split("mnist-sample", recipe)[:2] for image in part.pixels}
    assert (len(used), len(studied["image"].unique())) == (350, 650)
    assert not used & {image.tobytes() for image in sample.take(studied["image"]).pixels}
    assert sample.labels[studied["image"]].equal(studied["label"])
    with pytest.raises(DoubtscopeError, match="has not seen"):
        make_plan(model, "mnist-sample", images=651)


def test_starting_from_a_point_model_gives_what_training_one_first_does():
    recipe = recipe_for("mnist-sample", "laplace", epochs=2, images=200)
    start = train("mnist-sample", replace(recipe, method="point"), "cpu")
    built = train("mnist-sample", recipe_for("mnist-sample", "laplace"), start=start)
    assert (built.fingerprint, built.card) == ((whole := train("mnist-sample", recipe, "cpu")).fingerprint, whole.card)
    for data, method, message in (("mnist", "laplace", "trained on"), ("mnist-sample", "dropout", "from scratch")):
        with pytest.raises(DoubtscopeError, match=message):
            train(data, recipe_for(data, method), start=start)


def test_a_diverged_run_says_so(small_mnist):
    with pytest.raises(DoubtscopeError, match="diverged"):
        train("mnist", replace(QUICK, learning_rate=1e6), "cpu")


def test_mirroring_and_translation_move_whole_pixels(photos):
    uniforms = torch.full((len(photos), 2, 4), 0.5)
    uniforms[:, 0, 3] = 0
    torch.testing.assert_close(augment(photos, replace(QUICK, mirror=True), uniforms), photos.flip(3))
    uniforms[:, 0, 2] = 0.99
    torch.testing.assert_close(augment(photos, replace(QUICK, translate=2), uniforms)[..., :-2], photos[..., 2:])
