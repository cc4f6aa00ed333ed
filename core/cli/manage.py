"""Commands that make, list and fetch what the app uses."""

import re
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ..methods import METHODS, default_method
from ..runtime.errors import DoubtscopeError, check_choice
from .console import fail, note, table
from .options import Device, Force, Seed, SkipCheck

if TYPE_CHECKING:
    from ..model import Lineage

RECIPES = "By default as in the method's recipe."
NETWORKS = "a name on the hub, a model's name or file, or file.py:function"
METHOD = f"How to train: {', '.join(METHODS)}. By default familiarity on a given network, and otherwise variational."


def train(
    data: Annotated[str, typer.Option(help="mnist, cifar10, mnist-sample, or a folder, a zip, an .npz or a CSV.")],
    method: Annotated[str | None, typer.Option(help=METHOD)] = None,
    backbone: Annotated[str | None, typer.Option(help=f"A network whose features are used: {NETWORKS}.")] = None,
    start: Annotated[str | None, typer.Option(help=f"A trained classifier to build on: {NETWORKS}.")] = None,
    hold_out: Annotated[
        list[str] | None,
        typer.Option(metavar="CLASS", help="Train without this class, which becomes a near set. It can be repeated."),
    ] = None,
    size: Annotated[str | None, typer.Option(help="What the network gets, such as 224 or 1x28x28.")] = None,
    start_size: Annotated[str | None, typer.Option(help="What the start gets, in place of its own size.")] = None,
    layer: Annotated[str | None, typer.Option(help="The last linear layer of your network, by its name.")] = None,
    out: Annotated[Path | None, typer.Option(help="By default my-<data>-<method>, which the app lists.")] = None,
    epochs: Annotated[int | None, typer.Option(help=f"Passes over the images. {RECIPES}")] = None,
    images: Annotated[int | None, typer.Option(help=f"Training images. {RECIPES}")] = None,
    beta: Annotated[float | None, typer.Option(help=f"The prior's weight against the data. {RECIPES}")] = None,
    prior: Annotated[float | None, typer.Option(help=f"The prior's standard deviation. {RECIPES}")] = None,
    learning_rate: Annotated[float | None, typer.Option(help=f"The peak step size. {RECIPES}")] = None,
    alpha: Annotated[float | None, typer.Option(help=f"The attention method's strength. {RECIPES}")] = None,
    seed: Seed = 0,
    device: Device = "auto",
    skip_check: SkipCheck = False,
    force: Force = False,
) -> None:
    """Fit a model on a network's frozen features, or train a LeNet."""
    from ..methods import training
    from ..methods.model_files import own_model_path
    from ..methods.opening import open_model

    method = method or default_method(bool(backbone or start))
    check_choice("method", method, METHODS)
    if start_size and not start:
        raise DoubtscopeError("--start-size is for a --start. A backbone takes --size.")
    stem = re.sub(r"[^\w-]+", "-", Path(data).resolve().stem)[:30]
    path = out or own_model_path(f"my-{stem}-{method}")
    model = training.train(
        *(data, method),
        backbone=backbone,
        start=open_model(start, device, start_size) if start and start_size else start,
        hold_out=hold_out,
        size=size,
        layer=layer,
        out=path,
        force=force,
        skip_check=skip_check,
        images=images,
        epochs=epochs,
        beta=beta,
        prior=prior,
        learning_rate=learning_rate,
        alpha=alpha,
        seed=seed,
        device=device,
        say=note,
    )
    _suggest(str(path.with_stem(model.name)) if out else model.name, data, [backbone, start], model.card.lineage)


def _suggest(model: str, data: str, networks: list[str | None], lineage: "Lineage") -> None:
    """Print the commands that use the new model."""
    from ..data.catalogue import OWN
    from ..measures.calibration import RISK, images_needed, percentage
    from ..methods.building import names_code

    own = [word for each in dict.fromkeys(networks) if each and names_code(each) for word in ("--backbone", each)]
    images = ["--data", data] if lineage.data == OWN else []

    def show(command: str, *options: str) -> None:
        note("  " + shlex.join(["doubtscope", command, "--model", model, *own, *options]))

    note("Next, look at it, test its uncertainty, or set a guard. Studies and guards leave out the images that it saw.")
    show("app", *images)
    show("study", *images, "--out", "study")
    risk, needed = percentage(RISK), images_needed(RISK)
    needs = f"A guard at a risk of {risk} needs about {needed:,} labelled images that the model never saw"
    if lineage.tested < needed:
        note(f"{needs}, and more if it makes mistakes. The test has only {lineage.tested:,}, so give it new photos:")
        images = ["--data", "NEW_PHOTOS"]
    else:
        note(f"{needs}. If the model errs too often on these {lineage.tested:,}, it says which --risk they prove:")
    show("guard", *images, "--out", "guard.json")


def models() -> None:
    """List the shipped models and your own."""
    from ..methods.model_files import describe_model, list_models

    rows = []
    for name in list_models():
        try:
            header = describe_model(name)
        except DoubtscopeError as error:
            fail(str(error))
            continue
        lineage, test = header.card.lineage, header.card.figures["test"]
        figures = f"{test.accuracy:.2%}", f"{test.nll:.4f}", f"{test.ece:.4f}"
        networks = " and ".join(each.description for each in header.networks.values())
        data = f"{lineage.data} without {', '.join(lineage.held_out)}" if lineage.held_out else lineage.data
        rows.append([name, data, f"{lineage.images:,}", *figures, networks])
    table(["model", "data", "training images", "test accuracy", "NLL", "ECE", "fitted on"], rows)


def download(
    name: Annotated[
        str, typer.Argument(help="mnist, cifar10, notmnist, fashion-mnist, omniglot, cifar100 or cifar10h.")
    ],
    force: Force = False,
) -> None:
    """Get a full data set."""
    from ..data import downloads

    note(f"{name} is in {downloads.download(name, force=force)}.")
