"""A study as tables for other programs."""

import csv
import io
import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict

import pandas as pd

from ..data.catalogue import CATALOGUE, describe
from ..uncertainty import PARTS
from .plan import Condition
from .storage import FORMAT_VERSION, Study

METRICS = ("accuracy", *PARTS, "nll", "brier", "ece", "aurc")


def as_text(cell: str) -> str:
    """Keep a spreadsheet from running a name as a formula."""
    return "'" + cell if cell.lstrip().startswith(("=", "+", "-", "@")) else cell


def curves_csv(study: Study, measures: Sequence[str]) -> str:
    """Tidy. A foreign set stands in the shift column and has no level."""
    writer = csv.writer(file := io.StringIO(), lineterminator="\n")
    writer.writerow(["model", "sampling", "measure", "shift", "level", "metric", "mean", "stderr", "n"])
    for sampling in study.plan.samplings:
        for measure in measures:
            about = as_text(study.plan.model), sampling, measure
            writer.writerows((*about, *row) for row in _curve_rows(study, sampling, measure))
    return file.getvalue()


def _curve_rows(study: Study, sampling: str, measure: str) -> Iterator[tuple[object, ...]]:
    plan = study.plan
    points: list[tuple[str, float | None]] = [(name, level) for name, levels in plan.levels.items() for level in levels]
    for name, level in points + [(name, None) for name in plan.all_foreign]:
        condition = Condition(sampling, name, level or 0)
        for metric in METRICS:
            if mean := study.mean(condition, metric, measure):
                yield name, level, metric, *mean, plan.counts[plan.data_of(condition)]
    for row in study.rows("detection", sampling=sampling, measure=measure):
        for score in ("auroc", "fpr95"):
            metric = f"{row['part']}_{score}_against_{row['against']}"
            yield row["foreign"], None, metric, row[score], None, plan.counts[row["foreign"]]


def verdicts_json(study: Study, measures: Sequence[str]) -> str:
    plan = study.plan
    document = {
        "format_version": FORMAT_VERSION,
        "id": plan.id,
        "settings": asdict(plan) | {"images": plan.images, "data_used": [describe(name) for name in plan.counts]},
        **{
            table: [row for measure in measures for row in study.rows(table, measure=measure)]
            for table in ("verdicts", "diagnoses")
        },
    }
    return json.dumps(document, indent=1, allow_nan=False)


def images_csv(study: Study, measures: Sequence[str]) -> str:
    """One row for each image in each condition. `image` is its index in its data set."""
    plan, tables = study.plan, []
    for condition in plan.conditions:
        record, data = study.record(condition), plan.data_of(condition)
        table = {"model": as_text(plan.model), **condition._asdict(), "data": data, "image": record["image"].numpy()}
        for column, classes in (("label", CATALOGUE[data].classes), ("prediction", study.classes)):
            table[column] = [as_text(classes[index]) for index in record[column].tolist()]
        table["confidence"] = record["confidence"].numpy()
        tables += [
            pd.DataFrame(table | {"measure": measure} | {part: record[f"{measure}_{part}"].numpy() for part in PARTS})
            for measure in measures
        ]
    return pd.concat(tables).to_csv(index=False, lineterminator="\n")
