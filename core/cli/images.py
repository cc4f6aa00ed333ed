"""Commands about single pictures."""

import json
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ..errors import DoubtscopeError
from .console import (
    DEFAULT_MODEL,
    Device,
    Draws,
    Force,
    Measure,
    ModelOption,
    Seed,
    check_output,
    fail,
    note,
    note_draws,
    table,
)

if TYPE_CHECKING:
    from torch import Tensor

    from ..model import Model

FindInk = Annotated[bool, typer.Option(help="For a digit model, crop and centre the ink as in MNIST.")]


def predict(
    files: Annotated[list[Path], typer.Argument(help="Pictures.", readable=False)],
    model: ModelOption = DEFAULT_MODEL,
    as_json: Annotated[bool, typer.Option("--json", help="One line of JSON for each file.")] = False,
    draws: Draws = 15,
    sampling: Annotated[str, typer.Option(help="fixed or random.")] = "fixed",
    seed: Seed = 0,
    measure: Measure = "variance",
    find_ink: FindInk = True,
    device: Device = "auto",
) -> int:
    """Classify pictures and split their uncertainty."""
    from ..examine import Settings, predict_one
    from ..figures.style import number, percent
    from ..model_files import load_model
    from ..reading import ADVICE, thresholds

    settings = Settings(draws=draws, sampling=sampling, seed=seed, measure=measure)
    network, rows, failed = load_model(model, device), [], False
    for position, file in enumerate(files):
        try:
            image = _read(file, network, find_ink)
        except DoubtscopeError as error:  # The other files still deserve their answers.
            fail(str(error))
            failed = True
            continue
        prediction = predict_one(network, image, replace(settings, repeat=position))
        if as_json:
            typer.echo(json.dumps({"file": str(file), **prediction.as_dict()}))
        else:
            values = [number(part.value) for part in prediction.parts.values()]
            rows.append([str(file), prediction.label, percent(prediction.confidence), *values, prediction.reading])
    if rows:
        table(["file", "label", "probability", "aleatoric", "epistemic", "total", "reading"], rows)
        note(" ".join(f"{name.title()}: {ADVICE[name]}." for name in ADVICE if any(row[-1] == name for row in rows)))
        note(thresholds(network).statement)
    note_draws(network, draws)
    return 2 if failed else 0


def explain(
    file: Annotated[Path, typer.Argument(help="A picture.", readable=False)],
    out: Annotated[Path, typer.Option(help="The PNG file to write.")],
    model: ModelOption = DEFAULT_MODEL,
    draws: Draws = 15,
    seed: Seed = 0,
    measure: Measure = "variance",
    rule: Annotated[str, typer.Option(help="composite, epsilon or alpha-beta.")] = "composite",
    find_ink: FindInk = True,
    device: Device = "auto",
    force: Force = False,
) -> None:
    """Draw a picture's heatmap sheet."""
    from ..examine import Settings, examine
    from ..figures.sheet import sheet_png
    from ..folders import staged
    from ..model_files import load_model
    from ..posteriors.closed_form import NO_WEIGHTS

    if out.suffix.lower() != ".png":
        raise DoubtscopeError(f"The sheet is a PNG, so --out must end in .png, not {out.name}.")
    settings, network = Settings(draws=draws, seed=seed, measure=measure, rule=rule), load_model(model, device)
    if not network.has_weights:
        raise DoubtscopeError(NO_WEIGHTS)
    image = _read(file, network, find_ink)
    check_output(out, force)
    with staged(out) as scratch:
        scratch.write_bytes(sheet_png(examine(network, image, settings)))
    note_draws(network, draws)
    note(f"Wrote {out}.")


def _read(file: Path, model: "Model", find_ink: bool) -> "Tensor":
    from ..data.images import prepare, read_picture

    try:
        image, how = prepare(read_picture(file), model, find_ink)
    except DoubtscopeError as error:
        raise DoubtscopeError(f"{file}: {error}") from error
    if how == "photo":
        note(f"{file} looks like a photo rather than a digit, so it went in whole. Try --model cifar10-variational.")
    return image
