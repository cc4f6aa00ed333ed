"""The public calls. `doubtscope.core` gives each of them under its own name."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from torch import Tensor

from .analysis.matching import prepare_for
from .attribution.maps import explain as explain
from .backbones.module.wrapping import wrap as wrap
from .data.datasets import load_dataset as load_dataset
from .data.downloads import download as download
from .data.images import Source, read_picture
from .data.shifts.applying import shift as shift
from .measures.uncertainty import decompose as decompose
from .methods.model_files import load_model as load_model
from .methods.training import train as train
from .model import Model
from .runtime.errors import DoubtscopeError as DoubtscopeError
from .runtime.printing import print_line
from .runtime.printing import quiet as quiet
from .runtime.progress import Bar, progress
from .scores.score import epistemic_score as epistemic_score
from .study.auditing import Audit, Drawing, Workers
from .study.checking import Say
from .study.guard.calls import export as export
from .study.guard.calls import guard as guard
from .study.guard.calls import load_guard as load_guard
from .study.storage import Study
from .study.storage import open_study as open_study
from .training.hold_out import HoldOut


def load_image(source: Source, model: Model, find_ink: bool = True) -> Tensor:
    """Read a picture and prepare it for `model`, as floats [C,H,W] in 0..1.

    `source` is a path, bytes or an open file. For a model of digits, the handwriting is found and laid out as in MNIST,
    unless `find_ink` is off. docs/explore.md lists the formats and the steps.
    """
    return prepare_for(read_picture(source), model, find_ink).image


def audit(
    model: Any,
    data: Any = None,
    out: str | Path | None = None,
    *,
    foreign: Any = (),
    near: Any = (),
    hold_out: HoldOut = None,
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
    bar: Bar = progress,
) -> Study:
    """Test the seven hypotheses for a model and write a report, as `doubtscope study` does.

    The report and its tables go to the folder `out`, and the same call resumes a study there. By default that is
    "audit", or "audit-2" and so on if it holds another study. The result is the finished study, as `open_study` gives
    it, and its `.folder` is that folder. docs/studies.md explains the report. If the uncertainty is poor, the last
    lines that it prints say how to mend it.

    - `model` is a model, a model's name or file, "file.py:function", a module or a list of modules.
    - `data` is a set's name, a path, a data set, a loader, images or an (images, labels) pair. By default it is the
      test set of the model's own data, or its embedded sample. docs/data.md describes each source.
    - `foreign` is one such source, or a list of up to eight, with images of none of the model's classes. `near`
      is the same, for images that look like the data. Together they are at most eight.
    - `hold_out` is a class of the data, or several, that the network was trained without. Each becomes a near set. A
      model from `train` knows its held-out classes by itself.
    - `images` and `draws` are 1,000 and 15 by default. `quick` makes them 120 and 5, and takes fewer shifts and levels.
    - `shifts`, `samplings` and `measures` are lists of names, which docs/methods.md defines. The shifts include
      "box-grey" and "box-white". By default a study takes every shift, and both samplings unless random sampling would
      be slow for your network.
    - `scores` names further epistemic scores for the decision to rank. It always ranks energy and the three distances.
    - `seed` settles the choice of images, their noise and the draws.
    - `per_image` also writes images.csv, and `anonymous` leaves your pictures and names out of the report.
    - `skip_check` goes on even if the accuracy is near chance, or if the labels seem to be read wrongly.
    - `workers` starts that many local Dask workers, which compute on `worker_device`. `scheduler` is instead the
      address of a Dask scheduler of yours.
    - `say` gets each line that would be printed. `bar` gets a stage's label and total, and gives a context manager
      whose value is called with the amount done. By default a progress bar is drawn, and `quiet` silences both.
    """
    from .figures.report import report_html  # Plotly is slow to import.
    from .figures.sheet import check_png

    settings = {"images": images, "draws": draws, "seed": seed, "quick": quick}
    names = {"shifts": _listed(shifts), "samplings": _listed(samplings), "scores": _listed(scores)}
    drawing = Drawing(check_png, report_html)
    folder = None if out is None else Path(out).expanduser()
    asked = Audit(model, data, foreign, folder, _listed(measures), drawing, say, bar, near, hold_out)
    study = asked.run(settings | names, Workers(worker_device, scheduler, workers), skip_check)
    return asked.finish(study, per_image, anonymous)


def _listed(names: Any) -> Any:
    return [names] if isinstance(names, str) else names
