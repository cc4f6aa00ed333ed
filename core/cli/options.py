"""The options that several commands take."""

from typing import Annotated

import typer

from ..measures import MEASURES
from ..runtime.code import names_code, parts_of
from ..runtime.errors import DoubtscopeError

ModelOption = Annotated[
    str,
    typer.Option(help="A name from `doubtscope models` or on the hub, a model file, or file.py:function."),
]
Backbone = Annotated[
    list[str] | None,
    typer.Option(help="Your own network that the model file was fitted on, as file.py:function. Repeat it for two."),
]
Data = Annotated[
    str | None,
    typer.Option(
        help="A set's name, a folder, a zip, an .npz or a CSV. By default the model's test set, or its sample."
    ),
]
Foreign = Annotated[
    list[str] | None, typer.Option(help="Images of none of the classes, like --data. It can be repeated.")
]
Near = Annotated[
    list[str] | None, typer.Option(help="Like --foreign, for images that look like the data. It can be repeated.")
]
HoldOut = Annotated[
    list[str] | None,
    typer.Option(metavar="CLASS", help="A class that your network never learned, as a near set. It can be repeated."),
]
Reference = Annotated[
    str | None, typer.Option(help="Familiar images, like --data, on which a detector among the scores is fitted.")
]
Size = Annotated[str | None, typer.Option(help="What your network takes, such as 224, 96x128 or 1x28x28.")]
NetworkMethod = Annotated[
    str | None, typer.Option(help="How your network gives draws: dropout, ensemble, sampling or perturbation.")
]
SkipCheck = Annotated[bool, typer.Option("--skip-check", help="Go on even if the accuracy or the labels look wrong.")]
Draws = Annotated[int, typer.Option(help="The number of weight draws, T.")]
Quick = Annotated[bool, typer.Option("--quick", help="Fewer levels, draws and images.")]
StudyImages = Annotated[int | None, typer.Option(help="By default 1,000, or all of a smaller set.")]
StudyDraws = Annotated[int | None, typer.Option(help="The number of draws, T. By default 15.")]
Seed = Annotated[int, typer.Option(help="The same seed gives the same numbers.")]
Measure = Annotated[str, typer.Option(help=f"How uncertainty is split: {', '.join(MEASURES)}.")]
Device = Annotated[str, typer.Option(help="Where to compute: auto, cpu, cuda, cuda:N or mps.")]
Force = Annotated[bool, typer.Option("--force", help="Replace what is already there.")]
DEFAULT_MODEL = "mnist-open-set"


def names_in(listed: str) -> list[str]:
    """The distinct names in a list with commas."""
    return list(dict.fromkeys(name.strip() for name in listed.split(",")))


def scores_in(listed: str | None) -> list[str]:
    """The names in `--scores` or in one word of `--shifts`. Commas or spaces part them, except within a file's path."""
    parts = (part.strip() for part in (listed or "").split(","))
    return list(dict.fromkeys(name for part in parts for name in ([part] if _is_file(part) else part.split())))


def _is_file(name: str) -> bool:
    return names_code(name) and parts_of(name)[0].is_file()


def shifts_in(words: list[str]) -> list[str]:
    """The shifts in `--shifts`, with the groups "all", "thesis" and "none" written out."""
    from ..study.plan import THESIS_SHIFTS, study_shifts

    groups = {"all": study_shifts(), "thesis": THESIS_SHIFTS, "none": ()}
    names = list(dict.fromkeys(name for word in words for name in scores_in(word)))
    if not names or ("none" in names and len(names) > 1):
        raise DoubtscopeError("--shifts takes some shifts, or `none` alone.")
    return [each for name in names for each in groups.get(name, [name])]
