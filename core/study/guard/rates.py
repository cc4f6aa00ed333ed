"""How often readings err, as a study or a guard measures that: false alarms, and missed foreign images."""

from collections.abc import Callable, Mapping

from torch import Tensor

from ...data.catalogue import CATALOGUE, describe
from ...measures.missed import Missed, updated
from ...measures.thresholds import Reader, tally
from ...model import Model
from ...training.foreign import short_title
from ...training.hold_out import HELD_OUT
from ..plan import CLEAN, Condition, Plan

Records = Callable[[Condition], Mapping[str, Tensor]]


def impersonal_title(name: str, title: str) -> str:
    """What a guard's file calls a set. It names classes, but none of the user's folders."""
    if title.endswith(HELD_OUT) or title in map(describe, CATALOGUE):
        return short_title(name, title)
    return "your " + name.replace("-", " set ")


def errors_in(
    plan: Plan, read: Records, reader: Reader, titled: Callable[[str, str], str]
) -> tuple[tuple[int, ...], tuple[Missed, ...]]:
    """The count of each reading among a study's clean images, and its misses. `titled` gets a set's name and title."""
    counts = {name: tally(reader.read(*_parts(plan, read, name))) for name in (CLEAN, *plan.all_foreign)}
    clean = counts.pop(CLEAN)
    return clean, tuple(
        Missed(titled(name, plan.describe(name)), name in plan.near, each[0], sum(each))
        for name, each in counts.items()
    )


def rates_of_study(model: Model, plan: Plan, read: Records) -> str:
    """Both rates in words, by the model's own limits, or else by limits that are set on the study's clean images."""
    own = model.card.yardstick
    reader = own.reader if own else Reader.fit(*_parts(plan, read, CLEAN), len(model.classes))
    clean, missed = errors_in(plan, read, reader, short_title)
    return reader.statement(clean, updated(own.missed if own else (), missed))


def _parts(plan: Plan, read: Records, name: str) -> tuple[Tensor, Tensor]:
    record = read(Condition(plan.samplings[0], name))
    return record["variance_total"], record["variance_epistemic"]
