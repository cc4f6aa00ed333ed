"""The methods paragraph. Every sentence follows from the comparison's own settings and columns."""

from collections.abc import Iterable, Iterator

from ...measures.metrics import BINS
from ...study.comparison.columns import KINDS
from ...study.comparison.result import Comparison
from ...study.plan import shift_title, shift_unit
from . import citations
from .cells import KNOWN_SETS, ON_FOREIGN, images_of
from .citations import Work
from .escaping import latex_text

Pieces = Iterator[str | Work | None]  # Text, with each work where it is cited. None stands for a work that is unknown.

MEASURES = {
    "variance": "by the law of total variance, summed over the classes",
    "entropy": "into the draws' mean entropy, which is aleatoric, and the mutual information, which is epistemic",
    "thesis": "by a literal reading of Elshamouty's Figure 2.7, which is meant only for reproducing that thesis",
}
RANKINGS = {"total": "total uncertainty", "epistemic": "epistemic uncertainty", "aleatoric": "aleatoric uncertainty"}
_OF_TITLE = {title: citations.OF_DATA.get(name) for title, name in KNOWN_SETS.items()}


def paragraph(result: Comparison, latex: bool = False) -> str:
    """In LaTeX a work is cited by its key in `bibtex`, and otherwise by its authors and title."""
    if latex:
        words = (latex_text(each) if isinstance(each, str) else rf"~\cite{{{each.key}}}" for each in _pieces(result))
    else:
        words = (each if isinstance(each, str) else f" ({each.in_prose})" for each in _pieces(result))
    return "".join(words).strip()


def bibtex(result: Comparison) -> str:
    return "\n".join(work.bibtex for work in dict.fromkeys(_pieces(result)) if isinstance(work, Work))


def _pieces(result: Comparison) -> list[str | Work]:
    parts = _subjects, _data, _draws, _metrics, _intervals
    return [*(each for part in parts for each in part(result) if each), *(f"{note} " for note in result.notes)]


def _joined(items: Iterable[Iterable[str | Work | None]]) -> Pieces:
    """A list such as "a, b and c"."""
    listed = list(items)
    for place, item in enumerate(listed):
        yield "" if not place else " and " if place == len(listed) - 1 else ", "
        yield from item


def _words(items: Iterable[object]) -> str:
    return "".join(map(str, _joined([str(each)] for each in items)))


def _by_value(values: dict[str, str]) -> str:
    """The commonest value, and the methods that have another."""
    groups: dict[str, list[str]] = {}
    for name, value in values.items():
        groups.setdefault(value, []).append(name)
    usual, *others = sorted(groups, key=lambda value: -len(groups[value]))
    return usual + (f" ({'; '.join(f'{each} for {_words(groups[each])}' for each in others)})" if others else "")


def _subjects(result: Comparison) -> Pieces:
    def work(name: str) -> Work | None:
        studies = result.studies.get(name) if result.rankings[name]["mistakes"] == "total" else None
        return citations.OF_METHOD.get(studies[0].results.get("model", {}).get("method")) if studies else None

    yield "We used Doubtscope to compare " if len(result.names) > 1 else "We used Doubtscope to evaluate "
    yield from _joined((name, work(name)) for name in result.names)
    yield " on the same " if len(result.names) > 1 else " on "
    yield images_of(result.settings.images, result.settings.data)
    yield from (_OF_TITLE.get(result.settings.data), ". ")
    if result.failures:
        yield f"{_words(result.failures)} failed, and could not be included. "


def _data(result: Comparison) -> Pieces:
    for kind in KINDS:
        if sets := getattr(result.settings, kind):
            yield f"The {kind} foreign data was "
            yield from _joined((images_of(count, title), _OF_TITLE.get(title)) for title, count in sets.items())
            yield ". "
    if shifts := result.settings.shifts:
        yield "The noisy images were the clean ones under each of these shifts, at a random level for each image: "
        yield f"{'; '.join(_shift(name, levels) for name, levels in shifts.items())}. "


def _shift(name: str, levels: list[float]) -> str:
    used = [level for level in levels if level]
    steps = (
        f"{len(used)} steps from {used[0]:g} to {used[-1]:g}" if len(used) > 4 else _words(f"{each:g}" for each in used)
    )
    return f"{shift_title(name)} ({shift_unit(name)}: {steps})"


def _draws(result: Comparison) -> Pieces:
    settings = result.settings
    if draws := {name: f"{count:,} draw{'s' if count > 1 else ''}" for name, count in settings.draws.items()}:
        yield f"A prediction was the mean of the probabilities from {_by_value(draws)}. "
    if random := [name for name, each in result.studies.items() if each and each[0].plan.samplings[0] == "random"]:
        yield f"For {_words(random)}, each image had draws of its own. "
    yield f"Uncertainty was split {MEASURES.get(settings.measure, f'by the {settings.measure} measure')}. "


def _metrics(result: Comparison) -> Pieces:
    def ranked(target: str) -> str:
        return _by_value(
            {name: RANKINGS.get(by[target], f"the score {by[target]}") for name, by in result.rankings.items()}
        )

    columns = {column.name for column in result.columns}
    if "accuracy" in columns:
        yield "On clean images we report the accuracy, the negative log-likelihood (NLL), "
        yield from (f"the expected calibration error (ECE) in {BINS} bins of equal width", citations.ECE)
        yield from (" and the area under the risk-coverage curve (AURC)", citations.AURC, ". ")
        if "auroc_mistakes" in columns:
            yield from ("We also report the AUROC for telling mistakes from right answers", citations.AUROC, ". ")
        yield f"Possible mistakes were ranked by {ranked('mistakes')}. "
    if columns & {*ON_FOREIGN}:
        yield f"Foreign images were detected by {ranked('foreign')}, "
        yield "and each AUROC is the lowest over the foreign sets of its kind. "
    if "holds" in columns:
        yield from (
            "The leaks and verdicts apply Doubtscope's rules to Elshamouty's seven hypotheses",
            citations.THESIS,
            ". ",
        )
    if "milliseconds" in columns and result.settings.device:
        yield f"Predictions were timed on the device {result.settings.device}. "


def _intervals(result: Comparison) -> Pieces:
    settings, runs = result.settings, {name: len(each) for name, each in result.verdicts_by_seed.items()}
    is_repeated = max(runs.values()) > 1
    if is_repeated:
        counts = _by_value({name: f"{count} run{'s' if count > 1 else ''}" for name, count in runs.items()})
        yield f"Each figure is the mean of {counts}, and ± gives their standard deviation. "
    yield f"The {'seeds were' if len(settings.seeds) > 1 else 'seed was'} {_words(settings.seeds)}. "
    yield f"Intervals are 95% percentile intervals from {settings.resamples:,} bootstrap resamples"
    yield from (citations.BOOTSTRAP, " of the images and the runs. " if is_repeated else " of the images. ")
    if len(result.names) > 1:
        yield "All methods shared the resamples of the images, and a method is tied with the best one if "
        yield "the interval of their difference includes 0. We did not correct for multiple comparisons. "
