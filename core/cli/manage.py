"""Commands that start the app, and make or fetch what it uses."""

import os
import subprocess
import sys
from pathlib import Path
from typing import Annotated

import typer

from ..errors import DoubtscopeError
from .console import Device, Force, Seed, check_output, fail, note, progress, table


def start_app(
    port: Annotated[int | None, typer.Option(min=1, max=65535, help="By default the first free one from 8501.")] = None,
    browser: Annotated[bool, typer.Option(help="Open a browser tab.")] = True,
) -> None:
    """Start the app on this machine's loopback address."""
    from ..folders import ROOT

    command = [sys.executable, "-P", "-m", "streamlit", "run", str(ROOT / "app.py")]
    command += ["--server.port", str(port)] if port else []
    command += [] if browser else ["--server.headless", "true"]
    if os.name == "nt":  # Windows cannot replace a process.
        raise typer.Exit(subprocess.call(command))
    os.execv(sys.executable, command)


def train(
    data: Annotated[str, typer.Option(help="mnist or cifar10.")],
    method: Annotated[str, typer.Option(help="variational or thesis.")] = "variational",
    out: Annotated[Path | None, typer.Option(help="By default my-<data>-<method>, which the app lists.")] = None,
    epochs: Annotated[int | None, typer.Option(help="By default the recipe's.")] = None,
    images: Annotated[int | None, typer.Option(help="Training images. By default the recipe's.")] = None,
    beta: Annotated[float | None, typer.Option(help="The KL term's weight. By default the recipe's.")] = None,
    seed: Seed = 0,
    device: Device = "auto",
    force: Force = False,
) -> None:
    """Train a Bayesian LeNet by a shipped model's recipe."""
    from .. import training
    from ..folders import home_folder
    from ..model_files import SUFFIX, save_model
    from ..recipes import recipe_for

    recipe = recipe_for(data, method, epochs=epochs, images=images, beta=beta, seed=seed)
    out = out or home_folder() / "models" / f"my-{data}-{method}{SUFFIX}"
    check_output(out, force)

    def report(model: object, figures: dict[str, float]) -> None:
        note(
            f"epoch {figures['epoch']}/{recipe.epochs}: loss {figures['loss']:.4f}, "
            f"validation accuracy {figures['validation_accuracy']:.2%}, mean sigma {figures['sigma']:.4f}"
        )

    model = training.train(data, recipe, device, report)
    save_model(model, out)
    test = model.card["figures"]["test"]
    note(f"Wrote {out}. Test accuracy {test['accuracy']:.2%}, NLL {test['nll']:.4f}, ECE {test['ece']:.4f}.")


def models() -> None:
    """List the shipped models and your own."""
    from ..model_files import list_models, load_model

    rows = []
    for name in list_models():
        try:
            card = load_model(name, "cpu").card
        except DoubtscopeError as error:
            fail(str(error))
            continue
        test = card["figures"]["test"]
        figures = f"{test['accuracy']:.2%}", f"{test['nll']:.4f}", f"{test['ece']:.4f}"
        rows.append([name, card["data"], f"{card['recipe']['images']:,}", *figures])
    table(["model", "data", "training images", "test accuracy", "NLL", "ECE"], rows)


def download(
    name: Annotated[str, typer.Argument(help="mnist, cifar10, notmnist or fashion-mnist.")], force: Force = False
) -> None:
    """Get a full data set."""
    from ..data import downloads

    with progress("Downloading", 1) as advance:
        path = downloads.download(name, force=force, on_progress=advance)
    note(f"{name} is in {path}.")
