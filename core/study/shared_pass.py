"""Both samplings of a condition from one pass, for a model whose draws all come after its frozen networks."""

from typing import Any

import torch
from torch import Tensor

from ..backbones.frozen import HasTrunks
from ..model import Model
from ..runtime.devices import full_precision
from .plan import Condition, Plan, Record

RANDOM_COLUMN = "random_"  # In a fixed condition's record, this prefix marks the columns of its random counterpart.


def samplings_agree(model: Model, plan: Plan) -> bool:
    """Whether random sampling gives what fixed sampling does, as it does when every member is used."""
    return plan.draws == model.members or bool(model.card.why_not_random)


def shares_pass(model: Model, plan: Plan) -> bool:
    return isinstance(model, HasTrunks) and len(plan.samplings) > 1 and not samplings_agree(model, plan)


def as_fixed(condition: Condition) -> Condition:
    return condition._replace(sampling="fixed")


@torch.inference_mode(False)  # As in `predict`, since heatmaps reuse the cached draws.
@torch.no_grad()
def predict_both(model: Any, plan: Plan, images: Tensor, start: int) -> list[Tensor]:
    """The probabilities [T,N,K] that `predict` gives under fixed sampling, and those under random sampling."""
    with full_precision(model.device):
        features = model.trunks(images)
        return [model.fitted.drawn_logits(features, plan.draws, plan.seed, each).softmax(2) for each in (None, start)]


def together(fixed: Record, random: Record | None = None) -> Record:
    return fixed | {RANDOM_COLUMN + name: values for name, values in (random or {}).items()}


def apart(record: Record) -> tuple[Record, Record]:
    """Undo `together`. The second record is empty for one that holds a single sampling."""
    own = {name: values for name, values in record.items() if not name.startswith(RANDOM_COLUMN)}
    return own, {name.removeprefix(RANDOM_COLUMN): values for name, values in record.items() if name not in own}
