"""The two maps that a model works out layer by layer: the spread of LRP, and UA-Backprop."""

from typing import Protocol, runtime_checkable

from torch import Tensor

from ..measures import MEASURES
from ..model import Model, Relevant
from .maps import Heatmap, MapOptions, spread, why_no_gradients


@runtime_checkable
class Backpropagating(Protocol):
    def backpropagated_uncertainty(self, image: Tensor, draws: int, seed: int, measure: str) -> Tensor: ...


def _lrp_spread(model: Relevant, image: Tensor, options: MapOptions) -> Tensor:
    return spread(model.relevance(image, options.draws, options.seed, options.rule), options.measure)


def _why_no_lrp(model: Model, measure: str) -> str | None:
    if isinstance(model, Relevant):
        return model.why_no_relevance()
    return why_no_gradients(model) or f"LRP cannot look into {model.name}. Choose a gradient map."


def _ua_backprop(model: Backpropagating, image: Tensor, options: MapOptions) -> Tensor:
    return model.backpropagated_uncertainty(image, options.draws, options.seed, options.measure)


def _why_no_ua_backprop(model: Model, measure: str) -> str | None:
    if not MEASURES[measure].by_class:
        able = [name for name, each in MEASURES.items() if each.by_class]
        return f"UA-Backprop needs a measure that is a sum over classes: {' or '.join(able)}."
    if isinstance(model, Backpropagating):
        return why_no_gradients(model)
    return why_no_gradients(model) or "UA-Backprop is written for LeNet's layers. Choose another gradient map."


LRP_SPREAD = Heatmap("LRP spread", _lrp_spread, _why_no_lrp)
UA_BACKPROP = Heatmap("UA-Backprop", _ua_backprop, _why_no_ua_backprop)
