"""How foreign images read, and whether they still stand out from the model's own under the same noise."""

from collections.abc import Iterator, Mapping
from typing import Any

from ..measures import metrics
from ..measures.thresholds import READINGS, Reader
from .plan import CLEAN, Condition, Plan, Record, under

COMPARED = ("epistemic", "total")


def reading_counts(record: Record, reader: Reader) -> dict[str, int]:
    """How many of a condition's images get each reading."""
    readings = reader.read(record["variance_total"], record["variance_epistemic"])
    return dict(zip(READINGS, readings.bincount(minlength=len(READINGS)).tolist(), strict=True))


def readings(
    plan: Plan, records: Mapping[Condition, Record], sampling: str, reader: Reader
) -> Iterator[dict[str, Any]]:
    """A row for each clean foreign set. A reading is always made under the variance measure."""
    for name in plan.all_foreign:
        counts = reading_counts(records[Condition(sampling, name)], reader)
        yield {"measure": "variance", "foreign": name, "shift": CLEAN, "n": plan.counts[name], "counts": counts}


def under_noise(
    plan: Plan, records: Mapping[Condition, Record], sampling: str, measure: str, reader: Reader | None
) -> Iterator[dict[str, Any]]:
    """For each judged foreign set, a row without noise and one for each level of each noise."""

    def sure(record: Record) -> float | None:
        return reading_counts(record, reader)["sure"] / len(record["label"]) if reader else None

    changes = [(noise, level) for noise, levels in plan.foreign_levels.items() for level in levels]
    for name in plan.foreign if changes else ():
        for noise, level in [(CLEAN, 0), *changes]:
            own = records[Condition(sampling, noise, level)]
            foreign = records[Condition(sampling, under(name, noise) if level else name, level)]
            columns = {part: (own[f"{measure}_{part}"], foreign[f"{measure}_{part}"]) for part in COMPARED}
            yield {
                "foreign": name,
                "shift": noise,
                "level": level,
                "n": len(foreign["label"]),
                "auroc": {part: metrics.auroc(*pair) for part, pair in columns.items() if not pair[0].isnan().any()},
                "sure": sure(foreign),
                "own_sure": sure(own),
            }
