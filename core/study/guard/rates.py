"""The sentences under a reading, with its false alarms and its missed foreign images, as a study measures them."""

from collections.abc import Callable, Mapping

from torch import Tensor

from ...measures.missed import Missed
from ...measures.thresholds import Reader, tally
from ...model import Model
from ..plan import CLEAN, Condition, Plan


def rates_of_study(
    model: Model, plan: Plan, read: Callable[[Condition], Mapping[str, Tensor]], reader: Reader | None = None
) -> str:
    """Read the clean and the foreign images by `reader`, or the model's own, or else one set on the clean images."""

    def parts(name: str) -> tuple[Tensor, Tensor]:
        record = read(Condition(plan.samplings[0], name))
        return record["variance_total"], record["variance_epistemic"]

    own = model.card.yardstick
    reader = reader or (own.reader if own else Reader.fit(*parts(CLEAN), len(model.classes)))
    counts = {name: tally(reader.read(*parts(name))) for name in (CLEAN, *plan.all_foreign)}
    clean = counts.pop(CLEAN)
    missed = [Missed(plan.describe(name), name in plan.near, each[0], sum(each)) for name, each in counts.items()]
    return reader.statement(clean, missed or (own.missed if own else ()))
