"""A study as tables for other programs."""

import csv
import io
import json
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace

import pandas as pd

from ..data.catalogue import CATALOGUE
from ..measures.uncertainty import PARTS
from ..runtime.errors import DoubtscopeError
from ..runtime.folders import staged
from ..runtime.printing import as_text
from .current_decision import decision_of
from .decision import supported_score
from .frames import CURVES, curve_rows, named
from .guard.files import EARLIER, lacking
from .storage import FORMAT_VERSION, Study

Writer = Callable[[Study, Sequence[str]], str]  # It gives a file's text, for some measures.


def writers(study: Study, per_image: bool) -> dict[str, Writer]:
    """The tables that this study can give, by file name."""
    tables: dict[str, Writer] = {"curves.csv": curves_csv, "verdicts.json": verdicts_json}
    if (decision_of(study, "variance") or {}).get("thresholds"):
        tables["threshold.json"] = threshold_json
    if per_image:
        tables["images.csv"] = images_csv
    return tables


def curves_csv(study: Study, measures: Sequence[str]) -> str:
    writer = csv.writer(file := io.StringIO(), lineterminator="\n")
    writer.writerow(CURVES)
    for row in curve_rows(study, measures):
        writer.writerow(as_text(cell) if isinstance(cell, str) else cell for cell in row)
    return file.getvalue()


def verdicts_json(study: Study, measures: Sequence[str]) -> str:
    plan = study.plan
    document = {
        "format_version": FORMAT_VERSION,
        "id": plan.id,
        "settings": asdict(replace(plan, files={}, answers={}))
        | {"images": plan.images, "data_used": [*map(plan.describe, plan.counts)]},
        **{
            table: [row for measure in measures for row in study.rows(table, measure=measure)]
            for table in ("verdicts", "verdicts_apart", "under_noise", "diagnoses")
        },
        "readings": study.rows("readings"),
        "decisions": [
            decision
            for measure in measures
            for sampling in plan.samplings
            if (decision := decision_of(study, measure, sampling))
        ],
    }
    return json.dumps(document, indent=1, allow_nan=False)


def threshold_json(study: Study, measures: Sequence[str]) -> str:
    """What a program needs in order to refuse images as the report did. It is a guard's file as well."""
    plan, decision = study.plan, decision_of(study, measures[0])
    if not decision:
        raise DoubtscopeError(f"The study {study.title} is not finished, so it has no thresholds.")
    settings = {name: decision[name] for name in ("model", "measure", "sampling")}
    settings |= {"draws": plan.draws, "seed": plan.seed}
    score, thresholds = supported_score(decision), decision["thresholds"]
    chosen = thresholds[score] if score else {field: None for each in thresholds.values() for field in each}
    document = {"format_version": FORMAT_VERSION, **settings, "score": score, **chosen, "scores": thresholds}
    return json.dumps(document | study.results.get("guard", lacking(EARLIER)), indent=1)


def images_csv(study: Study, measures: Sequence[str]) -> str:
    """One row for each image in each condition. `image` is its index in its data set, or its file's name."""
    plan, tables = study.plan, []
    for condition in plan.conditions:
        record, data = study.record(condition), plan.data_of(condition)
        table = {"model": as_text(plan.model), **condition._asdict(), "data": data, "image": record["image"].numpy()}
        table |= {"shift": as_text(named(plan, condition.shift)), "data": as_text(named(plan, data))}
        if data in plan.files:
            table["image"] = [as_text(plan.files[data][index]) for index in record["image"].tolist()]
        labels = CATALOGUE[data].classes if data in CATALOGUE else study.classes
        for column, classes in (("label", labels), ("prediction", study.classes)):
            table[column] = [as_text(classes[index]) if index >= 0 else "" for index in record[column].tolist()]
        table["confidence"] = record["confidence"].numpy()
        tables += [
            pd.DataFrame(table | {"measure": measure} | {part: record[f"{measure}_{part}"].numpy() for part in PARTS})
            for measure in measures
        ]
    return pd.concat(tables).to_csv(index=False, lineterminator="\n")


def export(study: Study, measures: Sequence[str], report: Writer, per_image: bool) -> None:
    """Write the report and the tables into the study's folder."""
    if missing := [name for name in measures if name not in study.measures]:
        raise DoubtscopeError(f"{study.folder} holds a study from before the {missing[0]} measure. Use another folder.")
    per_image = per_image or (study.folder / "images.csv").exists()  # An old one would have another measure.
    for name, write in {"report.html": report, **writers(study, per_image)}.items():
        with staged(study.folder / name) as scratch:
            # A file's name need not be valid Unicode.
            scratch.write_bytes(write(study, measures).encode(errors="backslashreplace"))
