"""From a model and data to a report, in one call. `doubtscope study` is this with a progress bar."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from ..backbones.module.network import wrap
from ..data.own import OwnSet
from ..measures.uncertainty import MEASURES
from ..methods.opening import open_model
from ..runtime.errors import check_choice
from ..runtime.folders import staged
from ..runtime.printing import print_line
from . import cluster, exports
from .anonymous import HOLDS, is_personal
from .checking import CHECK_SHEET, Say, show_setup
from .foreign import foreign_sources
from .local_cluster import leave_if_starting_worker
from .plan import DEFAULT_IMAGES, QUICK_IMAGES, Plan, make_plan
from .run import estimate_seconds, run_study
from .setup import Setup, set_up
from .storage import Study, check_free

Bar = Callable[[str, float], AbstractContextManager[Callable[[float], object]]]


@contextmanager
def _no_bar(label: str, total: float) -> Iterator[Callable[[float], object]]:
    yield float


def audit(
    model: Any,
    data: Any = None,
    out: str | Path = "audit",
    *,
    foreign: Any = (),
    quick: bool = False,
    images: int | None = None,
    draws: int | None = None,
    shifts: Sequence[str] | None = None,
    samplings: Sequence[str] | None = None,
    measures: Sequence[str] = ("variance",),
    seed: int = 0,
    per_image: bool = False,
    anonymous: bool = False,
    skip_check: bool = False,
    scheduler: str | None = None,
    workers: int | None = None,
    worker_device: str = "auto",
    say: Say = print_line,
    bar: Bar = _no_bar,
) -> Study:
    """Study a model, a model's name, a module or a list of modules, and write the report to the folder `out`.

    `foreign` is one source of images, or a list of sources. An `anonymous` report has none of the user's pictures and
    names.
    """
    if workers is not None:
        leave_if_starting_worker()
    model = (
        open_model(str(model)) if isinstance(model, str | Path) else model if hasattr(model, "plain") else wrap(model)
    )
    shifts, samplings, measures = ([each] if isinstance(each, str) else each for each in (shifts, samplings, measures))  # type: ignore[assignment]
    for measure in measures:
        check_choice("measure", measure, MEASURES)
    most, out = QUICK_IMAGES if quick else DEFAULT_IMAGES, Path(out)
    with bar("Reading images", images or most) as advance:
        setup = set_up(model, data, foreign_sources(foreign), images, seed, advance, most)
    choices: dict[str, Any] = {"images": images, "draws": draws, "shifts": shifts, "samplings": samplings}
    plan = plan_for(setup, seed=seed, quick=quick, **choices)
    with cluster.connect(setup.model, worker_device, scheduler, workers) as helpers:
        plan = replace(plan, device=helpers.device) if helpers else plan
        check_free(out, plan)
        for note in plan.notes:
            if note not in setup.notes:  # Those are shown with the set-up.
                say(note)
        if any(isinstance(each, OwnSet) for each in setup.sets.values()):
            show_setup(setup, out / CHECK_SHEET, say, skip_check)
        missing = [condition for condition in plan.conditions if not Study(out, plan).has(condition)]
        if missing and not Study(out, plan).is_finished:
            seconds = estimate_seconds(setup.model, plan, setup.data, missing)
            shared = f", shared among {helpers.workers} workers" if helpers else ""
            say(f"{len(missing)} conditions will take about {duration(seconds)} of this machine's time{shared}.")
        with bar("Conditions", len(plan.conditions)) as advance:
            study = run_study(setup.model, plan, out, advance, setup.sets, helpers)
    export(study, measures, per_image, anonymous)
    say(f"Wrote {out / 'report.html'}, with its tables beside it.")
    if is_personal(study) and anonymous:
        say(f"The report is anonymous. The other files in {out} hold {HOLDS}.")
    elif is_personal(study):
        say(f"The report holds {HOLDS}. For one without them, add --anonymous, or anonymous=True in Python.")
    return study


def plan_for(setup: Setup, **settings: Any) -> Plan:
    plan = make_plan(setup.model, setup.data, foreign=setup.foreign, further=setup.further_foreign, **settings)
    return replace(plan, mapping=setup.match.indices if setup.match else {}, notes=[*plan.notes, *setup.notes])


def duration(seconds: float) -> str:
    if seconds < 100:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} minutes" if seconds < 7200 else f"{seconds / 3600:.0f} hours (--quick takes far less)"


def export(study: Study, measures: Sequence[str], per_image: bool = False, anonymous: bool = False) -> None:
    from ..figures.report import report_html

    per_image = per_image or (study.folder / "images.csv").exists()  # An old one would have another measure.
    writers: dict[str, exports.Writer] = {"report.html": partial(report_html, anonymous=anonymous)}
    writers |= exports.writers(study, per_image)
    for name, write in writers.items():
        with staged(study.folder / name) as scratch:
            # A file's name need not be valid Unicode.
            scratch.write_bytes(write(study, measures).encode(errors="backslashreplace"))
