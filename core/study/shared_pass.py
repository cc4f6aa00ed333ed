"""One pass through a frozen network serves both samplings of a condition, and all the models of a comparison."""

import time
from collections import OrderedDict
from collections.abc import Callable, Hashable
from dataclasses import dataclass, fields, replace
from functools import partial
from typing import Any, cast

import torch
from torch import Tensor

from ..backbones.fingerprints import digest_of
from ..backbones.frozen import HasTrunks
from ..backbones.trunk import Trunk
from ..model import Model
from ..runtime.devices import full_precision
from .plan import Condition, Plan, Record

RANDOM_COLUMN = "random_"  # In a fixed condition's record, this prefix marks the columns of its random counterpart.
KEPT_BYTES = 2**28  # The most features that a comparison keeps: those of 32,000 images through a ResNet-50.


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


class Passes:
    """The latest outputs of frozen networks, by network and by images, for all the models that stand on them."""

    def __init__(self) -> None:
        self.saved = 0.0  # The seconds that the outputs took which were given again.
        self._kept: OrderedDict[Hashable, tuple[Tensor, float]] = OrderedDict()
        self._bytes, self._latest = 0, (torch.empty(0), "")

    def through(self, network: Hashable, images: Tensor, run: Callable[[], Tensor]) -> Tensor:
        if images is not self._latest[0]:  # Models take their turns on one tensor, which is hashed once.
            self._latest = images, digest_of([images], str(images.shape))
        key = network, self._latest[1]
        if key in self._kept:
            self._kept.move_to_end(key)
            self.saved += self._kept[key][1]
            return self._kept[key][0]
        self._kept[key] = output, _ = timed(run)
        self._bytes += output.nbytes
        while self._bytes > KEPT_BYTES:
            self._bytes -= self._kept.popitem(last=False)[1][0].nbytes
        return output

    def forget(self) -> None:
        self._kept.clear()
        self._bytes = 0

    def shared_by(self, model: Any) -> Model:
        """The same model, whose frozen networks go through here. A model that has none is left as it is."""
        if not isinstance(model, HasTrunks):
            return model

        def shared(trunk: Trunk) -> Trunk:
            return _SharedTrunk(**{each.name: getattr(trunk, each.name) for each in fields(Trunk)}, passes=self)

        return replace(cast(Any, model), trunks=model.trunks.changed(shared))


@dataclass(frozen=True, eq=False)
class _SharedTrunk(Trunk):
    passes: Passes

    def _in_chunks(self, run: Callable[[Tensor], Tensor], images: Tensor) -> Tensor:
        alone = partial(super()._in_chunks, run, images)
        if torch.is_grad_enabled():
            return alone()
        return self.passes.through((self.identity, self.origin.shape, self.device, run.__name__), images, alone)


def timed(run: Callable[[], Any]) -> tuple[Any, float]:
    """The output, which is a tensor or a record, and its seconds."""
    began = time.perf_counter()
    output = run()
    for each in output.values() if isinstance(output, dict) else [output]:
        each.flatten()[:1].cpu()  # This waits for a GPU.
    return output, time.perf_counter() - began
