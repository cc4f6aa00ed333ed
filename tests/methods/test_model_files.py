import json

import pytest
import safetensors.torch
import torch

from benchmarks.shipped import shipped_lenets
from core import DoubtscopeError, load_dataset, load_model
from core.methods.fitting import quality_of
from core.methods.method import recipe_for
from core.methods.model_files import list_models, save_model
from core.runtime.folders import SHIPPED_MODELS
from core.training.recipe import Recipe


@pytest.mark.parametrize("name", shipped_lenets())
def test_shipped_models_are_trained_by_todays_recipe(name):
    model, (data, method) = load_model(name, "cpu"), name.split("-", 1)
    floor = {"mnist": 0.97, "cifar10": 0.4}[data]
    assert Recipe(**model.card.lineage.recipe) == recipe_for(data, method, images=model.card.lineage.recipe["images"])
    assert quality_of(model, load_dataset(f"{data}-sample")).accuracy >= floor
    if method in ("thesis", "variational"):
        assert model.posterior.std.mean() > 0.03  # σ starts at 0.007.


def test_the_shipped_models_stay_under_30_mb():
    assert sum(path.stat().st_size for path in SHIPPED_MODELS.iterdir()) < 30e6


def rewritten(name, header=(), **tensors):
    with safetensors.safe_open(SHIPPED_MODELS / f"{name}.safetensors", "pt") as file:
        card = json.loads(file.metadata()["doubtscope"]) | dict(header)
    return safetensors.torch.save(
        safetensors.torch.load_file(SHIPPED_MODELS / f"{name}.safetensors") | tensors, {"doubtscope": json.dumps(card)}
    )


def test_shipped_mnist_models_left_out_the_embedded_digits():
    recipe = load_model("mnist-variational").card.lineage.recipe
    assert recipe["images"] + recipe["validation"] == 60_000 - len(load_dataset("mnist-sample"))


def test_a_saved_model_comes_back_whole(model, own_folders, digits):
    save_model(model, own_folders / "home/models/mine.safetensors")
    again = load_model("mine", "cpu")
    assert (again.fingerprint, again.classes, again.card) == (model.fingerprint, model.classes, model.card)
    assert again.predict(digits[:3]).equal(model.predict(digits[:3]))


def test_a_users_model_cannot_hide_a_shipped_one(colour_model, own_folders):
    save_model(colour_model, own_folders / "home/models/mnist-thesis.safetensors")
    assert list_models()["mnist-thesis"].parent == SHIPPED_MODELS


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "damaged"),
        ((SHIPPED_MODELS / "mnist-thesis.safetensors").read_bytes()[:-99], "damaged"),
        (safetensors.torch.save({"weight": torch.zeros(1)}), "not a Doubtscope model"),
        (safetensors.torch.save({"a": torch.zeros(1)}, {"doubtscope": json.dumps({"format_version": 99})}), "newer"),
        (rewritten("mnist-laplace", inputs=torch.eye(84)), "damaged"),
        (rewritten("mnist-point", networks=torch.full((1, 61706), torch.nan)), "damaged"),
        (rewritten("mnist-point", {"posterior": "magic"}), "damaged"),
        (rewritten("mnist-dropout", {"percentiles": {}}), "damaged"),
    ],
    ids=["empty", "cut", "foreign", "newer", "shape", "nan", "kind", "card"],
)
def test_a_bad_file_gets_a_clear_error(tmp_path, content, message):
    (tmp_path / "bad").write_bytes(content)
    with pytest.raises(DoubtscopeError, match=message):
        load_model(tmp_path / "bad")
