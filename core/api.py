"""The public calls. `doubtscope.core` gives each of them under its own name."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from torch import Tensor

from .analysis.matching import prepare_for
from .attribution.maps import explain as explain
from .backbones.module.wrapping import wrap as wrap
from .data.containers.files import CHECK_SHEET
from .data.datasets import load_dataset as load_dataset
from .data.downloads import download as download
from .data.images import Source, read_picture
from .data.shifts.applying import shift as shift
from .measures import MEASURES
from .measures.uncertainty import decompose as decompose
from .methods.model_files import load_model as load_model
from .methods.opening import open_model
from .model import Model, is_model
from .runtime.errors import DoubtscopeError as DoubtscopeError
from .runtime.errors import check_choice
from .runtime.folders import staged
from .runtime.printing import print_line
from .scores.score import epistemic_score as epistemic_score
from .study import cluster
from .study.anonymous import HOLDS, is_personal
from .study.checking import Check, Say, show_setup
from .study.estimate import time_estimate
from .study.foreign import foreign_sources
from .study.local_cluster import leave_if_starting_worker
from .study.planning import DEFAULT_IMAGES, QUICK_IMAGES
from .study.run import run_study
from .study.setup import set_up
from .study.storage import Study, check_free

Bar = Callable[[str, float], AbstractContextManager[Callable[[float], object]]]


def load_image(source: Source, model: Model, find_ink: bool = True) -> Tensor:
    """Read a picture and prepare it for `model`, as floats [C,H,W] in 0..1.

    `source` is a path, bytes or an open file. For a model of digits, the handwriting is found and laid out as in MNIST,
    unless `find_ink` is off. docs/explore.md lists the formats and the steps.
    """
    return prepare_for(read_picture(source), model, find_ink).image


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
    scores: Sequence[str] = (),
    seed: int = 0,
    per_image: bool = False,
    anonymous: bool = False,
    skip_check: bool = False,
    scheduler: str | None = None,
    workers: int | None = None,
    worker_device: str = "auto",
    say: Say = print_line,
    bar: Bar = lambda label, total: nullcontext(float),
) -> Study:
    """Test the seven hypotheses for a model and write a report, as `doubtscope study` does.

    The report and its tables go to the folder `out`, and the same call resumes a study there. The result is the
    finished study, and its `.folder` is that folder. docs/studies.md explains the report.

    - `model` is a model, a model's name or file, "file.py:function", a module or a list of modules.
    - `data` is a set's name, a path, a data set, a loader, images or an (images, labels) pair. By default it is the
      test set of the model's own data, or its embedded sample. docs/data.md describes each source.
    - `foreign` is one such source, or a list of up to eight, with images of none of the model's classes.
    - `images` and `draws` are 1,000 and 15 by default. `quick` makes them 120 and 5, and takes fewer shifts and levels.
    - `shifts`, `samplings` and `measures` are lists of names, which docs/methods.md defines. The shifts include
      "box-grey" and "box-white". By default a study takes every shift, and both samplings unless random sampling would
      be slow for your network.
    - `scores` names epistemic scores that the decision ranks beside the uncertainties.
    - `seed` settles the choice of images, their noise and the draws.
    - `per_image` also writes images.csv, and `anonymous` leaves your pictures and names out of the report.
    - `skip_check` goes on even if the accuracy is near chance, or if the labels seem to be read wrongly.
    - `workers` starts that many local Dask workers, which compute on `worker_device`. `scheduler` is instead the
      address of a Dask scheduler of yours.
    - `say` gets each line that would be printed. `bar` gets a stage's label and total, and gives a context manager
      whose value is called with the amount done.
    """
    from .figures.report import report_html  # Plotly and pandas are slow to import.
    from .figures.sheet import check_png
    from .study.exports import export

    def draw_check(check: Check) -> None:
        with staged(folder / CHECK_SHEET) as scratch:
            scratch.write_bytes(check_png(check.images, check.captions))
        say(f"The first images, as the model gets them, are in {folder / CHECK_SHEET}.")

    if workers is not None:
        leave_if_starting_worker()
    model = open_model(str(model)) if isinstance(model, str | Path) else model if is_model(model) else wrap(model)
    measures, most, folder = _listed(measures), QUICK_IMAGES if quick else DEFAULT_IMAGES, Path(out)
    for measure in measures:
        check_choice("measure", measure, MEASURES)
    with bar("Reading images", images or most) as advance:
        setup = set_up(model, data, foreign_sources(foreign), images, seed, advance, most)
    names = {"shifts": _listed(shifts), "samplings": _listed(samplings), "scores": _listed(scores)}
    plan = setup.plan(images=images, draws=draws, seed=seed, quick=quick, **names)
    with cluster.connect(setup.model, worker_device, scheduler, workers) as helpers:
        plan = replace(plan, device=helpers.device) if helpers else plan
        check_free(folder, plan)
        for note in (each for each in plan.notes if each not in setup.notes):  # Those are shown with the set-up.
            say(note)
        if plan.titles:
            show_setup(setup, say, skip_check, draw_check)
        if estimate := time_estimate(setup, Study(folder, plan), helpers.workers if helpers else None):
            say(estimate)
        with bar("Conditions", len(plan.conditions)) as advance:
            study = run_study(setup.model, plan, folder, advance, setup.sets, helpers)
    export(study, measures, partial(report_html, anonymous=anonymous), per_image)
    say(f"Wrote {folder / 'report.html'}, with its tables beside it.")
    if is_personal(study) and anonymous:
        say(f"The report is anonymous. The other files in {folder} hold {HOLDS}.")
    elif is_personal(study):
        say(f"The report holds {HOLDS}. For one without them, add --anonymous, or anonymous=True in Python.")
    return study


def _listed(names: Any) -> Any:
    return [names] if isinstance(names, str) else names
