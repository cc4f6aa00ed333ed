"""A study as one HTML file that needs nothing else."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

from plotly.offline import get_plotlyjs

from ..study.anonymous import HOLDS, anonymised, is_personal
from ..study.mending import NOTHING_GIVEN, Given, mending
from ..study.storage import Study
from ..study.verdicts import HYPOTHESES
from . import contents, tables
from .panels import CONFIG, Selection
from .style import TEMPLATES

Entry = tuple[str, str, str]  # An anchor, a title and the HTML under it.


def report_html(study: Study, measures: Sequence[str], anonymous: bool = False, given: Given = NOTHING_GIVEN) -> str:
    """The whole report. An anonymous one has the same numbers, and none of the user's pictures and names.

    It ends with the command that mends poor uncertainty. That names the model as it was `given`, but holds no path.
    """
    advice = mending(study, measures[0], given.without_names() if anonymous else given.without_paths(study.plan.model))
    holds = HOLDS if is_personal(study) and not anonymous else None
    study = anonymised(study) if anonymous else study
    sections = []
    for measure in measures:
        shown = Selection((study,), measure)
        cases = [
            (f"{measure}-{name}", f"{name}. {hypothesis.claim}", tables.cases_html(shown, name))
            for name, hypothesis in HYPOTHESES.items()
        ]
        [decision], *topics = contents.BEYOND.values()
        own = ("H2", "H5", "H7") if study.plan.near else ("H2",)  # The others' figures are among the thesis's.
        beyond = [*(contents.FOR_HYPOTHESIS[name] for name in own), *chain(*topics)]
        setup = tables.setup_html(study) if measure == measures[0] else None
        sections += [
            (f"The decision under the {measure} measure", list(_entries(shown, [decision], f"{measure}-decision"))),
            ("The set-up", [("", "", setup)] if setup else []),
            (f"Verdicts under the {measure} measure", [("", "", tables.scoreboard_html(shown)), *cases]),
            ("The thesis's figures", list(_entries(shown, contents.THESIS.values(), f"{measure}-thesis"))),
            ("Beyond the thesis", list(_entries(shown, beyond, f"{measure}-beyond"))),
        ]
    if html := tables.mending_html(advice):
        sections.append(("How to mend it", [("", "", html)]))
    return TEMPLATES.get_template("report.html").render(
        plan=study.plan,
        holds=holds,
        is_poor=bool(advice),
        sections=sections,
        css=tables.study_css(),
        plotly=get_plotlyjs(),
    )


def _entries(shown: Selection, exhibits: Iterable[contents.Exhibit], prefix: str) -> Iterator[Entry]:
    for place, exhibit in enumerate(exhibits):
        drawn, anchor = exhibit.draw(shown), f"{prefix}-{place}"
        if drawn is None:
            continue
        if not isinstance(drawn, str):
            drawn.update_layout(template="plotly_white")
            drawn = drawn.to_html(config=CONFIG, include_plotlyjs=False, full_html=False, div_id=f"{anchor}-chart")
        yield anchor, exhibit.heading, drawn
