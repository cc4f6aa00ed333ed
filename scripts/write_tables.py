"""Print the manual's tables of models and of checks, and bring the pages up to date: python -m scripts.write_tables

It runs no model: the figures are those of the reference studies and of assets/checks/, as on the leaderboard.
A table is rewritten wherever a page has the line `<!-- table: NAME -->` right above it.
"""

import re
from collections.abc import Callable
from functools import cache, partial

from benchmarks.shipped import shipped_names
from core.data.catalogue import CATALOGUE
from core.methods.model_files import describe_model
from core.runtime.folders import ROOT
from core.study.leaderboard import KINDS, Standing, holding, standing
from core.study.storage import REFERENCES, open_study

from . import check_tables
from .check_tables import Rows

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
SETTINGS = {"sampling": "fixed", "measure": "variance"}
HEADLINE = (
    *(f"mnist-{method}" for method in ("open-set", "thesis", "variational", "ensemble", "shift-aware")),
    *(f"cifar10-{method}" for method in ("ensemble", "shift-aware", "familiarity")),
)


@cache
def _standing(name: str) -> Standing:
    return standing(open_study(REFERENCES / name), describe_model(name).card, **SETTINGS)


def _auroc(epistemic: float | None, total: float | None) -> str:
    return f"{epistemic:.3f}" if epistemic is not None else f"({total:.3f})" if total is not None else "–"


def _overview(names: list[str]) -> Rows:
    yield (
        *("Model", "Accuracy", "Hypotheses that hold, far sets", "Near sets"),
        *("Epistemic AUROC, worst far set", "Near set", "Near images read as sure"),
    )
    for name in names:
        row = _standing(name)
        far, near = (row.foreign.get(kind) for kind in KINDS)
        yield (
            f"`{name}`",
            f"{row.test['accuracy']:.2%}",
            *(f"{holding(each.verdicts)} of {len(each.verdicts)}" if each else "–" for each in (far, near)),
            *(_auroc(row.auroc(kind), row.auroc(kind, "total")) for kind in KINDS),
            f"{near.sure:.0%}" if near and near.sure is not None else "–",
        )


def _by_set(data: str) -> Rows:
    rows = [_standing(name) for name in shipped_names(data)]
    sets = {
        name: "near" if name in row.study.plan.near else "far" for row in rows for name in row.study.plan.all_foreign
    }
    names = sorted(sets, key=sets.__getitem__)
    yield (
        *("Model", "Accuracy", "NLL", "ECE"),
        *(f"{CATALOGUE[name].title} ({sets[name]})" for name in names),
        *("Near, by the total", "Near, read as sure"),
    )
    for row in rows:
        found = {
            (each["foreign"], each["part"]): each["auroc"]
            for each in row.study.rows("detection", against="clean", **SETTINGS)
        }
        near = row.foreign.get("near")
        yield (
            f"`{row.study.title}`",
            *(f"{row.test['accuracy']:.2%}", f"{row.test['nll']:.4f}", f"{row.test['ece']:.4f}"),
            *(_auroc(found.get((name, "epistemic")), found.get((name, "total"))) for name in names),
            f"{near.auroc['total']:.3f}" if near else "–",
            f"{near.sure:.0%}" if near and near.sure is not None else "–",
        )


TABLES: dict[str, Callable[[], Rows]] = {
    "headline": lambda: _overview([name for name in HEADLINE if name in shipped_names()]),
    "overview": lambda: _overview(shipped_names()),
    "mnist": partial(_by_set, "mnist"),
    "cifar10": partial(_by_set, "cifar10"),
    "people": check_tables.people,
    "held-out": check_tables.held_out,
    "flipped": check_tables.flipped,
    "triage": check_tables.triage,
}


def table(name: str) -> str:
    heading, *rows = TABLES[name]()
    lines = (f"| {' | '.join(map(str, cells))} |\n" for cells in (heading, ["---"] * len(heading), *rows))
    return f"<!-- table: {name} -->\n{''.join(lines)}"


def with_tables(text: str) -> str:
    return re.sub(r"^<!-- table: (\S+) -->\n(?:\|.*\n)*", lambda found: table(found[1]), text, flags=re.MULTILINE)


def main() -> None:
    for name in TABLES:
        print(table(name))
    for page in PAGES:
        text = page.read_text(encoding="utf-8")
        if (new := with_tables(text)) != text:
            page.write_text(new, encoding="utf-8", newline="\n")
            print(f"Updated {page.relative_to(ROOT)}.")


if __name__ == "__main__":
    main()
