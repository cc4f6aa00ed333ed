"""The public calls on stored outputs, as far as they draw nothing."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ...backbones.module.wrapping import Size
from ...measures import MEASURES
from ...runtime.errors import DoubtscopeError, check_choice, check_range
from ...runtime.printing import print_line
from ...runtime.progress import Bar, progress
from ...runtime.seeds import MAX_SEED
from ...training.hold_out import HoldOut
from ..checking import Say, show_data
from ..comparison.failures import Failures
from ..comparison.of_studies import compare_studies
from ..comparison.result import Comparison
from ..foreign import foreign_sources
from ..planning import DEFAULT_IMAGES, QUICK_IMAGES
from ..plugged import with_code
from ..setup import set_up
from .answers import as_study, is_study
from .evaluating import evaluate_arrays
from .naming import methods_in
from .writing import NOTES, plan_for_others, stand_in, write_folder


def judge_stored(
    probs: Any, labels: Any, others: Mapping[str, Any], measure: str, seed: int, skip_check: bool, bar: Bar
) -> Comparison:
    """What `evaluate` gives. `others` has its "foreign", "near" and "noisy"."""
    check_choice("measure", measure, MEASURES)
    check_range("The seed", seed, 0, MAX_SEED, whole=True)
    methods = methods_in(probs)
    if not any(map(is_study, methods.values())):
        with bar("Methods", len(methods)) as advance:
            return evaluate_arrays(methods, labels, others, measure, int(seed), skip_check, advance)
    if any(each is not None for each in (labels, *others.values())):
        raise DoubtscopeError("Studies and folders of answers bring their own labels and sets, so give no others.")
    studies, failures = {}, Failures()
    for name, source in methods.items():
        with failures.of(name):
            studies[name] = as_study(source, name, skip_check, bar)
    return compare_studies(studies, measure, failures)


def write_images(
    data: Any,
    out: str | Path,
    *,
    size: Size,
    classes: int | Sequence[str],
    foreign: Any = (),
    near: Any = (),
    hold_out: HoldOut = None,
    quick: bool = False,
    images: int | None = None,
    shifts: Any = None,
    seed: int = 0,
    format: str = "npy",
    max_gb: float = 5,
    say: Say = print_line,
    bar: Bar = progress,
) -> Path:
    """Write a study's clean, shifted and foreign images into the folder `out`, for a program in any language.

    The folder's README.md says what that program must answer, and `read_answers` then makes the study. The same call
    finishes a folder that was interrupted. The result is the folder.

    - `size` is what the program takes: a side, (H, W) or (C, H, W).
    - `classes` is the list of its classes' names in the order of its outputs, or just their number.
    - `format` is "npy", which keeps the pixels exactly, or "png", which rounds them to 8 bits.
    - `max_gb` is the most gigabytes that it may write. It states the size before it writes anything.
    - `data`, `foreign`, `near`, `hold_out`, `quick`, `images`, `shifts`, `seed`, `say` and `bar` are as for `audit`.
    """
    check_choice("format", format, NOTES)
    model, folder, most = stand_in(size, classes), Path(out).expanduser(), QUICK_IMAGES if quick else DEFAULT_IMAGES
    with bar("Reading images", images or most) as advance:
        far, close = foreign_sources(foreign), foreign_sources(near)
        setup = set_up(model, data, far, images, seed, advance, most, near=close, hold_out=hold_out)
    plan = plan_for_others(setup, format, images=images, shifts=with_code(shifts), seed=seed, quick=quick)
    show_data(setup, say)
    write_folder(setup, plan, folder, format, max_gb, say, bar)
    return folder
