"""Commands about single pictures."""

import json
import os
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ..runtime.errors import DoubtscopeError
from .console import (
    DEFAULT_MODEL,
    Device,
    Draws,
    Force,
    Measure,
    ModelOption,
    NetworkMethod,
    Seed,
    Size,
    check_output,
    fail,
    note,
    table,
)

if TYPE_CHECKING:
    from torch import Tensor

    from ..model import AnyModel

AHEAD = 8

FindInk = Annotated[bool, typer.Option(help="For a digit model, crop and centre the ink as in MNIST.")]


def predict(
    files: Annotated[list[Path], typer.Argument(help="Pictures.", readable=False)],
    model: ModelOption = DEFAULT_MODEL,
    as_json: Annotated[bool, typer.Option("--json", help="One line of JSON for each file.")] = False,
    draws: Draws = 15,
    sampling: Annotated[str, typer.Option(help="fixed or random.")] = "fixed",
    seed: Seed = 0,
    measure: Measure = "variance",
    scores: Annotated[
        str | None, typer.Option(help="Also give input-perturbation, weight-perturbation, exgrad, regrad, or all.")
    ] = None,
    regrad: Annotated[str, typer.Option(help="REGrad's parts that are on, or none.")] = "classes,layers,copies",
    find_ink: FindInk = True,
    size: Size = None,
    method: NetworkMethod = None,
    device: Device = "auto",
) -> int:
    """Classify pictures and split their uncertainty."""
    from ..analysis.one_image import Settings, predict_one
    from ..figures.style import number, percent
    from ..measures.thresholds import ADVICE, thresholds
    from ..methods.opening import open_model
    from ..scores.epistemic import epistemic_score, supported_scores

    parts = [] if regrad == "none" else _names(regrad)
    settings = Settings(draws=draws, sampling=sampling, seed=seed, measure=measure)
    opened, network, rows, failed = open_model(model, device, size, method), None, [], False
    wanted = _names(scores) if scores else []
    for position, (file, reading) in enumerate(_read_ahead(files, opened, find_ink)):
        try:
            network, image = reading.result()
        except DoubtscopeError as error:  # The other files still deserve their answers.
            fail(str(error))
            failed = True
            continue
        prediction = predict_one(network, image, replace(settings, repeat=position))
        wanted = supported_scores(network) if scores == "all" else wanted
        scored = {name: float(epistemic_score(network, image, name, seed, parts=parts)) for name in wanted}
        if as_json:
            typer.echo(json.dumps({"file": str(file), **prediction.as_dict(), **scored}))
        else:
            values = [number(part.value) for part in prediction.parts.values()] + [*map(number, scored.values())]
            rows.append(
                [str(file), prediction.label, percent(prediction.confidence), *values, prediction.reading or "-"]
            )
    if rows:
        table(["file", "label", "probability", "aleatoric", "epistemic", "total", *wanted, "reading"], rows)
    if network and rows and (limits := thresholds(network)):
        note(" ".join(f"{name.title()}: {ADVICE[name]}." for name in ADVICE if any(row[-1] == name for row in rows)))
        note(limits.statement)
    if network:
        _note_model(network, draws)
    return 2 if failed else 0


def explain(
    file: Annotated[Path, typer.Argument(help="A picture.", readable=False)],
    out: Annotated[Path, typer.Option(help="The PNG file to write.")],
    model: ModelOption = DEFAULT_MODEL,
    draws: Draws = 15,
    seed: Seed = 0,
    measure: Measure = "variance",
    method: Annotated[
        str,
        typer.Option(
            help="blur-gradient, ua-backprop, lrp, integrated-gradients, occlusion or gradient. "
            "Several, or all, are drawn side by side."
        ),
    ] = "blur-gradient",
    rule: Annotated[str, typer.Option(help="composite, epsilon or alpha-beta.")] = "composite",
    find_ink: FindInk = True,
    size: Size = None,
    network_method: NetworkMethod = None,
    device: Device = "auto",
    force: Force = False,
) -> None:
    """Draw a picture's heatmap sheet."""
    from ..analysis.one_image import Settings, examine
    from ..attribution.maps import METHODS, obstacle
    from ..figures.sheet import sheet_png, side_by_side_png
    from ..methods.opening import open_model
    from ..runtime.folders import staged

    if out.suffix.lower() != ".png":
        raise DoubtscopeError(f"The sheet is a PNG, so --out must end in .png, not {out.name}.")
    methods = list(METHODS) if method == "all" else _names(method)
    settings = Settings(draws=draws, seed=seed, measure=measure, rule=rule, method=methods[0])
    network, image = _read(file, open_model(model, device, size, network_method), find_ink)
    for name in methods if method != "all" else methods[:1]:
        if reason := obstacle(network, name, measure):
            raise DoubtscopeError(reason)
    check_output(out, force)
    result = examine(network, image, settings)
    with staged(out) as scratch:
        scratch.write_bytes(side_by_side_png(result, methods) if len(methods) > 1 else sheet_png(result))
    _note_model(network, draws)
    note(f"Wrote {out}.")


def _note_model(model: "AnyModel", draws: int) -> None:
    from ..model import draws_note

    for message in filter(None, [model.recognised, draws_note(model, draws)]):
        note(message)


def _names(listed: str) -> list[str]:
    return list(dict.fromkeys(name.strip() for name in listed.split(",")))


def _read_ahead(files: list[Path], model: "AnyModel", find_ink: bool) -> Iterator[tuple[Path, Future[Any]]]:
    """Reading a photo takes far longer than predicting it, so a few are read side by side."""
    with ThreadPoolExecutor(min(os.cpu_count() or 1, AHEAD)) as threads:
        for some in (files[first : first + AHEAD] for first in range(0, len(files), AHEAD)):
            yield from [(file, threads.submit(_read, file, model, find_ink)) for file in some]


def _read(file: Path, model: "AnyModel", find_ink: bool) -> tuple["AnyModel", "Tensor"]:
    from ..backbones.module.network import Network
    from ..data.images import prepare_for, read_picture

    try:
        image, how = prepare_for(read_picture(file), model, find_ink)
    except DoubtscopeError as error:
        raise DoubtscopeError(f"{file}: {error}") from error
    if how == "photo":
        note(f"{file} looks like a photo rather than a digit, so it went in whole. Try --model cifar10-variational.")
    return model.sized_for(image.shape) if isinstance(model, Network) else model, image
