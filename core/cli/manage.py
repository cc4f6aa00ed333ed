"""Commands that make, list and fetch what the app uses."""

import re
from pathlib import Path
from typing import Annotated

import typer

from ..methods import METHODS
from ..runtime.errors import DoubtscopeError
from .console import check_output, fail, note, progress, table
from .options import Device, Force, Seed

RECIPES = "By default as in the method's recipe."
LISTED, LISTED_CLASSES = 10, 200


def train(
    data: Annotated[str, typer.Option(help="mnist, cifar10, mnist-sample, or a folder, a zip, an .npz or a CSV.")],
    method: Annotated[str, typer.Option(help=f"How to train: {', '.join(METHODS)}.")] = "variational",
    out: Annotated[Path | None, typer.Option(help="By default my-<data>-<method>, which the app lists.")] = None,
    epochs: Annotated[int | None, typer.Option(help=f"Passes over the images. {RECIPES}")] = None,
    images: Annotated[int | None, typer.Option(help=f"Training images. {RECIPES}")] = None,
    beta: Annotated[float | None, typer.Option(help=f"The prior's weight against the data. {RECIPES}")] = None,
    prior: Annotated[float | None, typer.Option(help=f"The prior's standard deviation. {RECIPES}")] = None,
    learning_rate: Annotated[float | None, typer.Option(help=f"The peak step size. {RECIPES}")] = None,
    alpha: Annotated[float | None, typer.Option(help=f"The attention method's strength. {RECIPES}")] = None,
    start: Annotated[str | None, typer.Option(help="A trained model, for a method that builds on one.")] = None,
    seed: Seed = 0,
    device: Device = "auto",
    force: Force = False,
) -> None:
    """Train a posterior by a shipped model's recipe."""
    from ..data.catalogue import CATALOGUE, OWN
    from ..data.containers.entries import by_reason
    from ..data.labels import some
    from ..methods import fitting
    from ..methods.method import recipe_for
    from ..methods.model_files import load_model, own_model_path, save_trained
    from ..training import splits

    changes = {"epochs": epochs, "images": images, "beta": beta, "prior_std": prior, "learning_rate": learning_rate}
    recipe = recipe_for(data if data in CATALOGUE else OWN, method, seed=seed, alpha=alpha, **changes)
    stem = re.sub(r"[^\w-]+", "-", Path(data).resolve().stem)[:30]
    out = out or own_model_path(f"my-{stem}-{method}")
    check_output(out, force)
    source = data if data in CATALOGUE else splits.own_data(data)
    if not isinstance(source, str):
        note(f"{source.title}: {len(source):,} images of {len(source.classes):,} classes.")
        for line in source.notes:
            note(f"  {line}")
        for why, names in by_reason(source.skipped).items():
            note(f"  Not used: {some(names, LISTED)}: {why}")
    trained = load_model(start, device) if start else None
    if not isinstance(source, str):
        note(f"Classes, in order: {some(trained.classes if trained else source.classes, LISTED_CLASSES)}.")
        if not trained:
            note(splits.describe_split(source, recipe))
    last = recipe.total_epochs
    if trained:
        further = fitting.continuing(recipe, data if data in CATALOGUE else OWN, trained)
        last = len(trained.card.lineage.history) + further.total_epochs - further.epochs

    def report(model: object, figures: dict[str, float]) -> None:
        sigma = f", mean sigma {figures['sigma']:.4f}" if "sigma" in figures else ""
        note(
            f"epoch {figures['epoch']}/{last}: loss {figures['loss']:.4f}, "
            f"validation accuracy {figures['validation_accuracy']:.2%}{sigma}"
        )

    model = fitting.train(source, recipe, device, report, trained)
    written = save_trained(model, out, force)
    if written != out:
        note(f"Something else wrote {out} meanwhile, and it was left as it is.")
    test = model.card.figures["test"]
    note(f"Wrote {written}. Test accuracy {test.accuracy:.2%}, NLL {test.nll:.4f}, ECE {test.ece:.4f}.")


def models() -> None:
    """List the shipped models and your own."""
    from ..methods.model_files import list_models, load_model

    rows = []
    for name in list_models():
        try:
            card = load_model(name, "cpu").card
        except DoubtscopeError as error:
            fail(str(error))
            continue
        test = card.figures["test"]
        figures = f"{test.accuracy:.2%}", f"{test.nll:.4f}", f"{test.ece:.4f}"
        rows.append([name, card.lineage.data, f"{card.lineage.images:,}", *figures])
    table(["model", "data", "training images", "test accuracy", "NLL", "ECE"], rows)


def download(
    name: Annotated[str, typer.Argument(help="mnist, cifar10, notmnist or fashion-mnist.")], force: Force = False
) -> None:
    """Get a full data set."""
    from ..data import downloads

    with progress("Downloading", 1) as advance:
        path = downloads.download(name, force=force, on_progress=advance)
    note(f"{name} is in {path}.")
