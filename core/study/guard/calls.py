"""The public calls about guards."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ...analysis.settings import Settings, default_draws
from ...data.own import OwnSet
from ...data.shifts import SHIFTS
from ...measures.calibration import COVERAGE, RISK, Evidence, check_wishes
from ...measures.missed import Missed
from ...methods.opening import as_model
from ...runtime.errors import DoubtscopeError, check_choice
from ...runtime.printing import print_line
from ...runtime.progress import Bar, progress
from ...training.hold_out import HoldOut
from ..checking import Say, show_setup
from ..foreign import foreign_sources
from ..setup import set_up
from .exporting import write_onnx
from .files import check_replaceable, read_guard
from .guarding import Guard, joined
from .measuring import clean_effect, clean_readings, conditions, effects, foreign_effect, held_out, predictions, report

DEFAULT_IMAGES = 2000


def guard(
    model: Any,
    data: Any = None,
    risk: float = RISK,
    coverage: float = COVERAGE,
    *,
    foreign: Any = (),
    near: Any = (),
    hold_out: HoldOut = None,
    shifts: Sequence[str] | None = None,
    images: int | None = None,
    draws: int | None = None,
    seed: int = 0,
    out: str | Path | None = None,
    force: bool = False,
    skip_check: bool = False,
    say: Say = print_line,
    show: Say | None = None,
    bar: Bar = progress,
) -> Guard:
    """Set a guard for a `model` on labelled `data` that it never saw, as `doubtscope guard` does.

    Of the answers that the guard accepts, at most the share `risk` are wrong, at 95% confidence. The true class is
    among the plausible ones for at least the share `coverage` of all images. If the images cannot prove that, the error
    says how many it would take, and which risk they do prove. docs/guard.md explains both promises.

    Call the result with images to get `.label`, `.accepted`, `.plausible`, `.reading`, `.aleatoric`, `.epistemic`,
    `.probabilities` and `.names`. Its `.rates` says how often the readings err, on clean and on foreign images. Its
    `.save(path)` writes it, and so does `out` here. Both replace an earlier guard, but any other file only with
    `force`.

    - `model`, `data`, `foreign`, `near`, `hold_out`, `skip_check`, `say` and `bar` are as for `audit`.
    - `shifts` names the shifts under which the guard is tried: by default all, and none for an empty list. `show` gets
      the lines of that table and of the promises, in place of `say`.
    - `images` is the most images to take, by default 2,000.
    - `draws` is 15 by default, or 5 for a large network that needs a pass for each. `seed` settles those draws and the
      order of the images.
    """
    check_wishes(risk, coverage)
    if out is not None:
        check_replaceable(Path(out).expanduser(), force)
    shifts = list(SHIFTS) if shifts is None else [shifts] if isinstance(shifts, str) else shifts
    for name in shifts:
        check_choice("shift", name, SHIFTS)
    model, count = as_model(model), images or DEFAULT_IMAGES
    with bar("Reading images", count) as advance:
        far, close = foreign_sources(foreign), foreign_sources(near)
        setup = set_up(model, data, far, images, seed, advance, count, near=close, hold_out=hold_out)
    model, (chosen, copies) = setup.model, held_out(setup, count, seed)
    if any(isinstance(each, OwnSet) for each in setup.sets.values()):
        show_setup(setup, say, skip_check)
    if model.card.recognised:
        say(model.card.recognised)
    if copies:
        say(f"Left out as copies of other images: {copies:,}.")
    if len(chosen) + copies == count and not images:
        say(f"The guard takes {count:,} images. For more, add --images, or images= in Python.")
    if draws is None:  # A model's own yardstick was measured under the usual number.
        draws = Settings.draws if model.card.yardstick else default_draws(model)
    with bar("Predicting", len(chosen)) as advance:
        predicted = predictions(model, chosen, draws, seed, advance)
    check = Guard.set(model, joined(Evidence.of(*part) for part in predicted), risk, coverage, draws, seed)
    if out is not None:
        say(f"Wrote {check.save(out, force)}.")
    tried, others = [clean_effect(check, predicted)], [*setup.foreign, *setup.further_foreign]
    with bar("Shifts", len(conditions(model, shifts)) + len(others)) as advance:
        for effect in effects(check, chosen, shifts):
            advance(len(tried))
            tried.append(effect)
        missed = list[Missed]()
        for each in others:
            effect, figure = foreign_effect(check, each, each.name in setup.near)
            advance(len(tried))
            tried, missed = [*tried, effect], [*missed, figure]
    check = replace(check, effects=tried, readings=clean_readings(check, predicted), missed=tuple(missed))
    if out is not None:  # It was written before the trials too, so that one that fails does not cost the guard.
        check.save(out, force)
    for line in report(check):
        (show or say)(line)
    return check


def load_guard(path: str | Path, model: Any) -> Guard:
    """Open the guard at `path`, which may be a study's threshold.json, for the `model` that it was set for.

    A model with other weights, or a module with other preprocessing, is refused. The result is called like that of
    `guard`, and its `.statement` says what it promises.
    """
    file = Path(path).expanduser()
    return Guard.of(read_guard(file), as_model(model), file.name)


def export(model: Any, guard: Guard | str | Path | None = None, out: str | Path = "model.onnx") -> Path:
    """Write a `model` and its `guard` as one ONNX file at `out`, as `doubtscope export` does, and give its path.

    The file takes `pixels` [N,C,H,W] in 0..1, and gives `probabilities`, `label`, `accepted`, `plausible`, `reading`,
    `aleatoric` and `epistemic`. It appears only once onnxruntime has given the same answers as the model. `guard` is a
    guard or its file. A model that has readings of its own can go without one, and then lacks `accepted` and
    `plausible`. It needs the extra `export`, and docs/guard.md shows how to serve the file.
    """
    model, path = as_model(model), Path(out).expanduser()
    if path.is_file() and path.suffix.lower() != ".onnx":
        raise DoubtscopeError(f"{path} exists, and only a file whose name ends in .onnx is replaced.")
    if isinstance(guard, Guard):
        guard = Guard.of(guard.as_dict(), model, "The guard")
    elif guard is not None:
        guard = load_guard(guard, model)
    return write_onnx(guard.model if guard else model, guard, path)
