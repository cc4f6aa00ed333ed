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
from .figures.paper.result import Comparison
from .figures.paper.result import open_comparison as open_comparison
from .measures import MEASURES
from .measures.uncertainty import decompose as decompose
from .methods.model_files import load_model as load_model
from .methods.training import train as train
from .model import Model
from .runtime.errors import DoubtscopeError as DoubtscopeError
from .runtime.errors import check_choice
from .runtime.printing import print_line
from .runtime.printing import quiet as quiet
from .runtime.progress import Bar, progress
from .scores.score import epistemic_score as epistemic_score
from .study.auditing import Audit, Drawing, Workers
from .study.checking import Say
from .study.comparison.comparing import Comparing
from .study.comparison.files import check_folder, save_comparison
from .study.guard.calls import export as export
from .study.guard.calls import guard as guard
from .study.guard.calls import load_guard as load_guard
from .study.plugged import with_code
from .study.storage import Study
from .study.storage import open_study as open_study
from .study.stored.answers import read_folder
from .study.stored.calls import judge_stored
from .study.stored.calls import write_images as write_images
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
    shifts: Any = None,
    samplings: Sequence[str] | None = None,
    measures: Sequence[str] = ("variance",),
    scores: Any = (),
    reference: Any = None,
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

    - `model` is a model, a model's name or file, "file.py:function", a module, a list of modules, or a function
      from images to probabilities [T,N,K] or [N,K].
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
    - A shift or a score may also be a function of yours or "file.py:name", and a score may be a pytorch-ood detector. A
      dict gives them your own names, `(function, levels)` gives a shift its levels, and `shifts=[]` runs none.
      `reference` is the familiar images on which a detector is fitted. docs/plug-in.md has the details.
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
    names = {"shifts": shifts, "samplings": _listed(samplings), "scores": scores, "reference": reference}
    drawing = Drawing(check_png, report_html)
    folder = None if out is None else Path(out).expanduser()
    asked = Audit(model, data, foreign, folder, _listed(measures), drawing, say, bar, near, hold_out)
    study = asked.run(settings | names, Workers(worker_device, scheduler, workers), skip_check)
    return asked.finish(study, per_image, anonymous)


def compare(
    methods: Any,
    data: Any = None,
    out: str | Path | None = None,
    *,
    foreign: Any = (),
    near: Any = (),
    hold_out: HoldOut = None,
    quick: bool = False,
    images: int | None = None,
    draws: int | None = None,
    shifts: Any = None,
    scores: Any = (),
    reference: Any = None,
    measure: str = "variance",
    seed: int = 0,
    seeds: int | Sequence[int] | None = None,
    skip_check: bool = False,
    say: Say = print_line,
    bar: Bar = progress,
) -> Comparison:
    """Compare methods on the same images under the same noise, as `doubtscope compare` does.

    The result's `.table` is a DataFrame with a row for each method, and docs/compare.md explains the rest. A method
    that fails gets a line in `.failures`, and the others keep their rows.

    - `methods` is a dict of names and of anything that `audit` takes as a model, or just a list of those. A name may
      also stand for a list of models, one for each seed. A list of bare modules is an ensemble, as it is for `audit`.
    - `out` is the folder for the studies, the tables, the figures and the report. A call runs only what that folder
      lacks. By default it is "comparison", or "comparison-2" and so on for other data or settings.
    - `shifts` make the noisy images. They are given as for `audit`, and by default are the three noises.
    - `scores` are given as for `audit`, or are "softmax", "aleatoric", "epistemic" or "total". Each adds a row for each
      method, in which it ranks the images.
    - `measure` splits the uncertainty.
    - `seeds` is a number of seeds from `seed` on, or a list of them. Each has its own noise and draws.
    - `skip_check` keeps a method even if its classes seem to be in another order than the labels say.
    - `data`, `foreign`, `near`, `hold_out`, `quick`, `images`, `draws`, `reference`, `say` and `bar` are as for
      `audit`.
    """
    folder = None if out is None else Path(out).expanduser()
    settings = quick, images, draws, with_code(shifts), with_code(scores), reference, measure, seed, seeds, skip_check
    result = Comparing(data, folder, foreign, near, hold_out, *settings, say, bar).run(methods)
    return _shown(Comparison.of(result), say)


def _shown(result: Comparison, say: Say) -> Comparison:
    """Say the notes, and write the tables and the report if the comparison has a folder."""
    for note in result.notes:
        say(note)
    if result.folder:
        result.save(result.folder)
        say(f"Wrote {result.folder / 'report.html'}, with its tables and figures beside it.")
    return result


def evaluate(
    probs: Any,
    labels: Any = None,
    *,
    foreign: Any = None,
    near: Any = None,
    noisy: Any = None,
    measure: str = "variance",
    seed: int = 0,
    out: str | Path | None = None,
    skip_check: bool = False,
    say: Say = print_line,
    bar: Bar = progress,
) -> Comparison:
    """Compare stored probabilities without a model. The result is like that of `compare`.

    A method with a fault gets a line in `.failures`, and the others keep their rows. docs/stored-outputs.md has more.

    - `probs` is [T,N,K] or [N,K]: a tensor, an array, a memory map, or an .npy, .npz, .safetensors or CSV file. A dict
      of those names several methods. Its values may instead all be studies, or folders of answers.
    - `labels` is class indices [N] from 0, or one-hot rows [N,K], in any of those forms.
    - `foreign`, `near` and `noisy` are the probabilities for far foreign, near foreign and noisy images. Each is one
      array, or a dict of named sets. With several methods, it is a dict of those by method.
    - `measure` splits the uncertainty, and `seed` settles the resamples behind the intervals.
    - `out` is a folder for the tables, the figures and the report. Without it, nothing is written.
    - `skip_check` goes on even if the axes seem swapped, or the labels seem counted from 1.
    - `say` and `bar` are as for `audit`.
    """
    others = {"foreign": foreign, "near": near, "noisy": noisy}
    if folder := None if out is None else Path(out).expanduser():
        check_folder(folder)
    result = judge_stored(probs, labels, others, measure, seed, skip_check, bar)
    for line in result.failures.values():
        say(line)
    return _shown(Comparison.of(save_comparison(result, folder) if folder else result), say)


def read_answers(
    answers: str | Path,
    out: str | Path | None = None,
    *,
    name: str | None = None,
    measures: Sequence[str] = ("variance",),
    per_image: bool = False,
    anonymous: bool = False,
    skip_check: bool = False,
    say: Say = print_line,
    bar: Bar = progress,
) -> Study:
    """Make a study and its report of what a program answered for the images from `write_images`.

    `answers` is the folder that `write_images` wrote, or another folder of answers inside it. `name` is what the report
    calls the program. `skip_check` goes on even if the answers seem out of order, or the accuracy is near chance.
    `out`, `measures`, `per_image`, `anonymous`, `say` and `bar` are as for `audit`, and so is the result.
    """
    from .figures.report import report_html  # Plotly is slow to import.
    from .figures.sheet import check_png

    for measure in _listed(measures):
        check_choice("measure", measure, MEASURES)
    study = read_folder(Path(answers).expanduser(), name, skip_check, bar).stored_in(out)
    asked = Audit(None, None, (), study.folder, _listed(measures), Drawing(check_png, report_html), say, bar)
    return asked.finish(study, per_image, anonymous)


def _listed(names: Any) -> Any:
    return [names] if isinstance(names, str) else names
