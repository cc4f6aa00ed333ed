"""An audit from start to finish: the set-up, the study and its files, with a line for the user at each step."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from ..data.containers.files import CHECK_SHEET
from ..measures import MEASURES
from ..methods.opening import as_model, open_model
from ..runtime.errors import check_choice
from ..runtime.folders import staged
from ..runtime.progress import Bar
from ..training.hold_out import HoldOut, names_of
from . import cluster
from .anonymous import HOLDS, is_personal
from .checking import Check, Say, show_setup
from .estimate import time_estimate
from .foreign import foreign_sources
from .guard.rates import rates_of_study
from .local_cluster import leave_if_starting_worker
from .mending import Given, mending
from .planning import DEFAULT_IMAGES, QUICK_IMAGES
from .plugged import with_code
from .run import run_study
from .setup import set_up
from .storage import Study, check_free, default_folder


class Named(NamedTuple):
    """A model as a command line names it. The fields are the arguments of `open_model`."""

    name: str
    device: str = "auto"
    size: str | None = None
    method: str | None = None
    backbone: Sequence[str] | None = None


class Workers(NamedTuple):
    """The arguments of `cluster.connect`."""

    device: str
    scheduler: str | None
    local: int | None


class Drawing(NamedTuple):
    """Figures lie above studies, so the caller brings the two functions that draw."""

    check_png: Callable[..., bytes]
    report_html: Callable[..., str]


@dataclass(frozen=True)
class Audit:
    """What `audit` was given, other than the settings of its plan."""

    model: Any
    data: Any
    foreign: Any
    folder: Path | None  # None takes the default.
    measures: Sequence[str]
    drawing: Drawing
    say: Say
    bar: Bar
    near: Any = ()
    hold_out: HoldOut = None

    def run(self, settings: Mapping[str, Any], workers: Workers, skip_check: bool) -> Study:
        """Set the study up, check it, and run what its folder lacks. `settings` are those of `make_plan`."""
        if workers.local is not None:
            leave_if_starting_worker()
        model = open_model(*self.model) if isinstance(self.model, Named) else as_model(self.model)
        images, most = settings["images"], QUICK_IMAGES if settings["quick"] else DEFAULT_IMAGES
        for measure in self.measures:
            check_choice("measure", measure, MEASURES)
        with self.bar("Reading images", images or most) as advance:
            foreign, near, seed = foreign_sources(self.foreign), foreign_sources(self.near), settings["seed"]
            setup = set_up(model, self.data, foreign, images, seed, advance, most, near=near, hold_out=self.hold_out)
        plan = setup.plan(**{**settings, **{kind: with_code(settings[kind]) for kind in ("shifts", "scores")}})
        with cluster.connect(setup.model, *workers) as helpers:
            plan = replace(plan, device=helpers.device) if helpers else plan
            folder = self.folder or default_folder("audit", partial(check_free, plan=plan))
            check_free(folder, plan)
            for note in (each for each in plan.notes if each not in setup.notes):  # Those are shown with the set-up.
                self.say(note)
            if plan.titles:
                show_setup(setup, self.say, skip_check, partial(self._draw_check, folder))
            if estimate := time_estimate(setup, Study(folder, plan), helpers.workers if helpers else None):
                self.say(estimate)
            with self.bar("Conditions", len(plan.conditions)) as advance:
                study = run_study(setup.model, plan, folder, advance, setup.sets, helpers, just_planned=True)
        if all(map(study.has, study.plan.conditions)):  # A finished study may have been kept without them.
            self.say(rates_of_study(setup.model, study.plan, study.record))
        return study

    def finish(self, study: Study, per_image: bool, anonymous: bool) -> Study:
        """Write the report and the tables, and say what they hold."""
        from .exports import export  # pandas is slow to import.

        given = given_as(self.model, self.data, self.hold_out)
        export(study, self.measures, partial(self.drawing.report_html, anonymous=anonymous, given=given), per_image)
        self.say(f"Wrote {study.folder / 'report.html'}, with its tables beside it.")
        if is_personal(study) and anonymous:
            self.say(f"The report is anonymous. The other files in {study.folder} hold {HOLDS}.")
        elif is_personal(study):
            self.say(f"The report holds {HOLDS}. For one without them, add --anonymous, or anonymous=True in Python.")
        if not isinstance(self.model, Named):  # The command says it later, after its verdicts.
            say_mending(study, self.measures[0], given, self.say)
        return study

    def _draw_check(self, folder: Path, check: Check) -> None:
        with staged(folder / CHECK_SHEET) as scratch:
            scratch.write_bytes(self.drawing.check_png(check.images, check.captions))
        self.say(f"The first images, as the model gets them, are in {folder / CHECK_SHEET}.")


def given_as(model: Any, data: Any, hold_out: HoldOut = None) -> Given:
    """The words that name `audit`'s model and data, where there are any."""
    source = str(data) if isinstance(data, str | Path) else None
    if isinstance(model, Named):
        given = Given(model.name, source, model.size, needs_backbone=bool(model.backbone))
    else:
        given = Given(str(model), source) if isinstance(model, str | Path) else Given(data=source, in_python=True)
    return given._replace(hold_out=names_of(hold_out))


def say_mending(study: Study, measure: str, given: Given, say: Say) -> None:
    if advice := mending(study, measure, given):
        say(" ".join(advice.sentences))
        say(f"  {advice.command}")
