"""The one way to train a model, for the command, the pages and Python alike."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..backbones.module.wrapping import Size
from ..data.catalogue import CATALOGUE, OWN
from ..data.containers.entries import Listing
from ..data.containers.listings import is_named, list_images
from ..data.labels import some
from ..model import Model
from ..runtime.errors import DoubtscopeError, check_choice
from ..runtime.outputs import check_output
from ..runtime.printing import print_line
from ..runtime.progress import stages
from ..training.foreign import measured
from ..training.hold_out import HoldOut, chosen_classes, held_out_after, names_of, parted
from ..training.own_split import divide
from ..training.recipe import FEATURES, TRAINING_DATA, Recipe
from ..training.splits import describe_data, own_data
from ..training.task import Figures, OnProgress
from . import METHODS, default_method, fitting
from .frozen_fitting import Say, train_on_features
from .method import recipe_for
from .model_files import save_trained
from .networks import resolved

LISTED_CLASSES = 200


def train(
    data: Any,
    method: str | None = None,
    *,
    backbone: Any = None,
    start: Any = None,
    hold_out: HoldOut = None,
    size: Size | None = None,
    layer: str | None = None,
    out: str | Path | None = None,
    force: bool = False,
    skip_check: bool = False,
    images: int | None = None,
    epochs: int | None = None,
    beta: float | None = None,
    prior: float | None = None,
    learning_rate: float | None = None,
    alpha: float | None = None,
    seed: int = 0,
    device: str = "auto",
    say: Callable[[str], object] = print_line,
    on_progress: OnProgress | None = None,
) -> Model:
    """Fit a model to labelled images, as `doubtscope train` does. docs/photos.md explains the choices.

    - `data` is a set's name, a path, a data set, a loader or an (images, labels) pair.
    - `backbone` is a network whose frozen features the `method` is fitted on. `start` is a classifier that also keeps
      its own last layer, classes and size. Each is a name on the hub, a model or its name or file, a module, or
      "file.py:function". Without either, a LeNet is trained.
    - `method` is "familiarity" by default if a network is given, and otherwise "variational".
    - `hold_out` is a class's name, or several. The model neither trains on those classes nor answers with them, and its
      studies use their images as near foreign sets.
    - `size` is that of the images that the network gets. A backbone from the hub gets 112, or 140 for tiny pictures.
    - `layer` names the linear layer of your module whose inputs are the features. By default it is the last that runs.
    - `out` is a file to write the model to. One that exists is replaced only with `force`.
    - A start that does no better than chance on the data stops the training, unless `skip_check` is set.
    - `images`, `epochs`, `beta`, `prior`, `learning_rate` and `alpha` change the method's recipe, which
      docs/posteriors.md lists. The same `seed` gives the same model, and `device` is as for `load_model`.
    - `say` gets each line that would be printed. `on_progress` gets a stage's label, the amount done and the total,
      in place of the progress bar. It may raise an error to stop the training.
    """
    method = method or default_method(backbone is not None or start is not None)
    check_choice("method", method, METHODS)
    changes = {"images": images, "epochs": epochs, "beta": beta, "prior_std": prior, "learning_rate": learning_rate}
    changes |= {"alpha": alpha, "seed": seed}
    recipe_for(FEATURES, method, **changes)  # Bad settings are refused before anything is downloaded.
    if path := out and Path(out).expanduser():
        check_output(path, force)
    with nullcontext(on_progress) if on_progress else stages(say) as on_progress:
        name, start = data if is_named(data) else OWN, resolved(start, device, on_progress)
        data, held_out, held = _holding_out(data, names_of(hold_out), start)
        if held_out:
            say(f"Held out: {some(held_out, LISTED_CLASSES)}. The model neither trains on that nor answers with it.")
        if backbone is None and _makes_lenet(method, name, start):
            if size or layer:
                raise DoubtscopeError("--size and --layer are for a --backbone or a --start that is not a LeNet.")
            model = _train_lenet(data, recipe_for(name, method, **changes), start, held_out, device, say, on_progress)
        else:
            options: Any = {"size": size, "layer": layer, "device": device, "say": say, "on_progress": on_progress}
            recipe = recipe_for(FEATURES, method, **changes)
            options |= {"skip_check": skip_check, "held_out": held_out}
            model = train_on_features(data, recipe, backbone=backbone, start=start, **options)
        model = measured(model, held, say, on_progress)
    assert model.card.yardstick
    say(model.card.yardstick.statement)
    test = model.card.figures["test"]
    figures = f"Test accuracy {test.accuracy:.2%}, NLL {test.nll:.4f}, ECE {test.ece:.4f}."
    if not path:
        say(figures)
        return model
    if (written := save_trained(model, path, force)) != path:
        say(f"Something else wrote {path} meanwhile, and it was left as it is.")
    say(f"Wrote {written}. {figures}")
    return replace(model, name=written.stem)  # type: ignore[type-var]


def _holding_out(data: Any, asked: list[str], start: Any) -> tuple[Any, list[str], dict[str, Listing]]:
    """The data to train on, the classes that are held out, and their images if the data is the user's."""
    if not (asked or held_out_after(start)):
        return data, [], {}
    if isinstance(data, str) and data in TRAINING_DATA:  # A named set loses the classes when it is split.
        names = chosen_classes(data, CATALOGUE[data].classes, asked, held_out_after(start))
        return data, held_out_after(start, names), {}
    kept, _, held = parted(list_images(data, for_training=True), asked, held_out_after(start))
    return kept, held_out_after(start, list(held)), held


def _makes_lenet(method: str, data: str, start: Any) -> bool:
    """Whether a LeNet is trained, or trained further. On other data than its own, a LeNet stays frozen."""
    if start is None or not fitting.stays_lenet(METHODS[method], start):
        return start is None
    return start.card.lineage.data == data or not METHODS[method].is_on_features


def _train_lenet(
    data: Any, recipe: Recipe, start: Any, held_out: Sequence[str], device: str, say: Say, on_progress: OnProgress
) -> Model:
    name, last = data if is_named(data) else OWN, recipe.total_epochs
    if start:
        further = fitting.continuing(recipe, name, start)
        last = len(start.card.lineage.history) + further.total_epochs - further.epochs
    if name == OWN:
        data = own_data(data, start.input_shape if start else None, on_progress)
        classes = f"Classes, in order: {some((start or data).classes, LISTED_CLASSES)}."
        for line in (*describe_data(data), classes, *([] if start else divide(data, recipe).lines)):
            say(line)

    def report(model: Model, figures: Figures) -> None:
        on_progress("Epochs", int(figures["epoch"]), last)
        sigma = f", mean sigma {figures['sigma']:.4f}" if "sigma" in figures else ""
        say(
            f"epoch {figures['epoch']}/{last}: loss {figures['loss']:.4f}, "
            f"validation accuracy {figures['validation_accuracy']:.2%}{sigma}"
        )

    return fitting.train(data, recipe, device, report, start, held_out=held_out)
