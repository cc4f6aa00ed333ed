"""Commands about single pictures."""

import json
import os
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ..attribution import HEATMAPS
from ..runtime.errors import DoubtscopeError
from ..scores import SCORES
from .console import check_output, fail, note, table
from .guard import GuardFile
from .options import (
    DEFAULT_MODEL,
    Backbone,
    Device,
    Draws,
    Force,
    Measure,
    ModelOption,
    NetworkMethod,
    Seed,
    Size,
    names_in,
)

if TYPE_CHECKING:
    from torch import Tensor

    from ..analysis.results import Prediction
    from ..analysis.settings import Settings
    from ..model import Model
    from ..study.guard.guarding import Guard

AHEAD = 8
LISTED = 5  # The table names so many plausible classes.

FindInk = Annotated[bool, typer.Option(help="For a digit model, crop and centre the ink as in MNIST.")]


def predict(
    files: Annotated[list[Path], typer.Argument(help="Pictures.", readable=False)],
    model: ModelOption = DEFAULT_MODEL,
    guard: GuardFile = None,
    as_json: Annotated[bool, typer.Option("--json", help="One line of JSON for each file.")] = False,
    draws: Draws = 15,
    sampling: Annotated[str, typer.Option(help="fixed or random.")] = "fixed",
    seed: Seed = 0,
    measure: Measure = "variance",
    scores: Annotated[str | None, typer.Option(help=f"Also give {', '.join(SCORES)}, or all.")] = None,
    regrad: Annotated[str, typer.Option(help="REGrad's parts that are on, or none.")] = "classes,layers,copies",
    find_ink: FindInk = True,
    size: Size = None,
    method: NetworkMethod = None,
    backbone: Backbone = None,
    device: Device = "auto",
) -> int:
    """Classify pictures and split their uncertainty."""
    from ..analysis.one_image import predict_one
    from ..analysis.settings import Settings
    from ..figures.style import number, percent
    from ..measures.thresholds import ADVICE
    from ..methods.opening import open_model
    from ..scores.score import epistemic_score, supported_scores
    from ..study.guard.calls import load_guard

    parts = [] if regrad == "none" else names_in(regrad)
    settings = Settings(draws=draws, sampling=sampling, seed=seed, measure=measure)
    opened, network, rows, failed = open_model(model, device, size, method, backbone), None, [], False
    if check := load_guard(guard, opened) if guard else None:
        opened, settings = check.model, _as_guarded(settings, check)
    wanted = names_in(scores) if scores else []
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
        answer = prediction.as_dict() | (_decided(prediction, check) if check else {})
        if as_json:
            typer.echo(json.dumps({"file": str(file), **answer, **scored}))
        else:
            values = [number(part.value) for part in prediction.parts.values()] + [*map(number, scored.values())]
            values += ["yes" if answer["accepted"] else "no", _first_few(answer["plausible"])] if check else []
            rows.append(
                [str(file), prediction.label, percent(prediction.confidence), *values, answer["reading"] or "-"]
            )
    if rows:
        guarded = ["accepted", "plausible"] if check else []
        table(["file", "label", "probability", "aleatoric", "epistemic", "total", *wanted, *guarded, "reading"], rows)
    if network and rows and (check or network.card.yardstick):
        note(" ".join(f"{name.title()}: {ADVICE[name]}." for name in ADVICE if any(row[-1] == name for row in rows)))
    if network and rows and check:
        note(check.promise.sentences)
    if network and (rates := check.rates if check else network.card.yardstick and network.card.yardstick.statement):
        note(rates)
    if network:
        _note_model(network, settings.draws)
    return 2 if failed else 0


def _as_guarded(settings: "Settings", check: "Guard") -> "Settings":
    """The settings that the guard's promise holds for. Options that ask for others are refused."""
    from ..study.guard.guarding import sampling_of

    needed: dict[str, Any] = {"draws": check.draws, "sampling": sampling_of(check.model), "seed": check.seed}
    for name, value in needed.items():
        if getattr(settings, name) not in (value, getattr(type(settings), name)):
            raise DoubtscopeError(f"The guard's promise holds for --{name} {value}. Leave that option out.")
    return replace(settings, **needed)


def _decided(prediction: "Prediction", check: "Guard") -> dict[str, Any]:
    """The guard's answer, with the likeliest of the plausible classes first."""
    from ..measures.thresholds import READINGS

    decided = check.rule(prediction.probs[:, None])
    order = decided.probabilities[0].argsort(descending=True, stable=True)
    plausible = [check.classes[index] for index in order[decided.plausible[0, order]].tolist()]
    return {"reading": READINGS[int(decided.reading)], "accepted": bool(decided.accepted), "plausible": plausible}


def _first_few(names: list[str]) -> str:
    return ", ".join(names[:LISTED]) + (f" and {len(names) - LISTED:,} more" if len(names) > LISTED else "")


def explain(
    file: Annotated[Path, typer.Argument(help="A picture.", readable=False)],
    out: Annotated[Path, typer.Option(help="The PNG file to write.")],
    model: ModelOption = DEFAULT_MODEL,
    draws: Draws = 15,
    seed: Seed = 0,
    measure: Measure = "variance",
    method: Annotated[
        str,
        typer.Option(help=f"The map: {', '.join(HEATMAPS)}. Several, or all, are drawn side by side."),
    ] = "blur-gradient",
    rule: Annotated[str, typer.Option(help="composite, epsilon or alpha-beta.")] = "composite",
    find_ink: FindInk = True,
    size: Size = None,
    network_method: NetworkMethod = None,
    backbone: Backbone = None,
    device: Device = "auto",
    force: Force = False,
) -> None:
    """Draw a picture's heatmap sheet."""
    from ..analysis.one_image import examine, with_all_evidence
    from ..analysis.questions import side_by_side
    from ..analysis.settings import Settings
    from ..attribution.maps import obstacle
    from ..figures.sheet import sheet_png, side_by_side_png
    from ..methods.opening import open_model
    from ..runtime.folders import staged

    if out.suffix.lower() != ".png":
        raise DoubtscopeError(f"The sheet is a PNG, so --out must end in .png, not {out.name}.")
    methods = list(HEATMAPS) if method == "all" else names_in(method)
    settings = Settings(draws=draws, seed=seed, measure=measure, rule=rule, method=methods[0])
    network, image = _read(file, open_model(model, device, size, network_method, backbone), find_ink)
    for name in methods if method != "all" else methods[:1]:
        if reason := obstacle(network, name, measure):
            raise DoubtscopeError(reason)
    check_output(out, force)
    result = examine(network, image, settings)
    with staged(out) as scratch:
        scratch.write_bytes(
            side_by_side_png(result, side_by_side(result, methods))
            if len(methods) > 1
            else sheet_png(with_all_evidence(result))
        )
    _note_model(network, draws)
    note(f"Wrote {out}.")


def _note_model(model: "Model", draws: int) -> None:
    from ..model import draws_note

    for message in filter(None, [model.card.recognised, draws_note(model, draws)]):
        note(message)


def _read_ahead(files: list[Path], model: "Model", find_ink: bool) -> Iterator[tuple[Path, Future[Any]]]:
    """Reading a photo takes far longer than predicting it, so a few are read side by side."""
    with ThreadPoolExecutor(min(os.cpu_count() or 1, AHEAD)) as threads:
        for some in (files[first : first + AHEAD] for first in range(0, len(files), AHEAD)):
            yield from [(file, threads.submit(_read, file, model, find_ink)) for file in some]


def _read(file: Path, model: "Model", find_ink: bool) -> tuple["Model", "Tensor"]:
    from ..analysis.matching import prepare_for
    from ..data.images import read_picture
    from ..model import sized_for

    try:
        image, how = prepare_for(read_picture(file), model, find_ink)
    except DoubtscopeError as error:
        raise DoubtscopeError(f"{file}: {error}") from error
    if how == "photo":
        note(f"{file} looks like a photo rather than a digit, so it went in whole. Try --model cifar10-variational.")
    return sized_for(model, image.shape), image
