"""What a heatmap is, and the one call that draws any of them."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol, runtime_checkable

import torch
from torch import Tensor

from ..backbones.lenet.lrp import RULES
from ..data.pixels import as_batch, match_channels
from ..measures import MEASURES
from ..model import Differentiable, Model, Relevance, draws_given, sized_for
from ..runtime.devices import full_precision
from ..runtime.errors import DoubtscopeError, check_choice, check_range
from ..runtime.showing import brief, drawn
from . import HEATMAPS


class MapOptions(NamedTuple):
    draws: int = 15
    seed: int = 0
    measure: str = "variance"
    rule: str = "composite"  # LRP's rule.


def why_no_gradients(model: Model, measure: str = "variance") -> str | None:
    if isinstance(model, Differentiable):
        return model.why_no_gradients()
    return f"Heatmaps need gradients, and {model.name} gives only probabilities."


class Heatmap(NamedTuple):
    """`draw(model, image, options)` gets a checked image [C,H,W], and gives the aleatoric, epistemic and total maps."""

    title: str
    draw: Callable[[Any, Tensor, MapOptions], Tensor]  # [3,H,W]
    obstacle: Callable[[Model, str], str | None] = why_no_gradients  # Why it cannot be drawn under a measure.


@runtime_checkable
class HasQuickRelevance(Protocol):
    """A model whose LRP is so quick that its evidence goes with every other map."""

    def quick_relevance(self, image: Tensor, draws: int, seed: int, rule: str, only: int | None) -> Relevance: ...


class Maps(NamedTuple):
    """The uncertainty maps are NaN where their part is not estimable, as in `decompose`."""

    evidence: Tensor  # [J,H,W], always from LRP
    aleatoric: Tensor  # [H,W]
    epistemic: Tensor
    total: Tensor
    classes: Tensor  # [J], the indices of the classes that have evidence

    def __repr__(self) -> str:
        shape, classes = "x".join(map(str, self.total.shape)), len(self.classes)
        return brief("Heatmaps", f"aleatoric, epistemic and total, each {shape}", f"classes with evidence: {classes}")


class Subject(NamedTuple):
    """What some maps are of."""

    model: str
    classes: tuple[str, ...]
    image: Tensor
    shares: Tensor  # [J], as in `Relevance`
    method: str
    measure: str


class Explained(Maps):
    """Maps that can show themselves. The subject is no field, so that the tuple holds tensors only."""

    subject: Subject | None = None

    def _repr_html_(self) -> str | None:
        return drawn("maps", self) if self.subject else None


def obstacle(model: Model, method: str, measure: str) -> str | None:
    """Why this map cannot be made, if it cannot."""
    check_choice("method", method, HEATMAPS)
    check_choice("measure", measure, MEASURES)
    return HEATMAPS[method].obstacle(model, measure)


@torch.no_grad()
def explain(
    model: Model,
    image: Tensor,
    draws: int = 15,
    seed: int = 0,
    *,
    method: str = "lrp",
    measure: str = "variance",
    rule: str = "composite",
    only: int | None = None,
) -> Maps:
    """Make heatmaps of one `image` [C,H,W] that show where the uncertainty of `model` comes from.

    The result has the maps `.aleatoric`, `.epistemic` and `.total`, each [H,W]. Its `.evidence` [J,H,W] shows which
    pixels speak for each of the J classes whose indices are in `.classes`, and always comes from LRP. A LeNet has
    evidence for every class. Your own network has it only with method="lrp", for its ten likeliest classes.

    - `draws` and `seed` choose the same draws as they do for `predict` under fixed sampling.
    - `method` is "lrp", "blur-gradient", "ua-backprop", "integrated-gradients", "occlusion" or "gradient".
      docs/attribution.md compares them.
    - `measure` is as for `decompose`, and `rule` is LRP's: "composite", "epsilon" or "alpha-beta".
    - `only` is the index of the one class whose evidence is wanted. That saves time unless the method is LRP itself.
    """
    check_choice("LRP rule", rule, RULES)
    sized: Any = sized_for(model, as_batch(image).shape[1:])
    image = _checked(sized, image, method, measure)
    if only is not None:
        only = only.item() if isinstance(only, Tensor) and only.numel() == 1 else only
        check_range("The class index `only`", only, 0, len(sized.classes) - 1, whole=True)
    relevance = Relevance(image.new_empty(1, 0, *image.shape[1:]), torch.empty(0), torch.arange(0))
    with full_precision(sized.device):
        if method == "lrp":  # One pass gives both the evidence and the uncertainty maps.
            parts = spread(relevance := sized.relevance(image, draws, seed, rule, only), measure)
        else:
            parts = HEATMAPS[method].draw(sized, image, MapOptions(draws, seed, measure, rule))
            if isinstance(sized, HasQuickRelevance) and not why_no_gradients(model):
                relevance = sized.quick_relevance(image, draws, seed, rule, only)
    aleatoric, epistemic, total = _estimable(parts, draws_given(sized, draws), measure)
    maps = Explained(relevance.maps.mean(0), aleatoric, epistemic, total, relevance.classes.to(image.device))
    maps.subject = Subject(sized.name, sized.classes, image.clone(), relevance.shares, method, measure)
    return maps


@torch.no_grad()
def uncertainty_maps(
    model: Model, image: Tensor, draws: int, seed: int, method: str, measure: str, rule: str = "composite"
) -> Tensor:
    """The aleatoric, epistemic and total maps alone, [3,H,W]."""
    image = _checked(model, image, method, measure)
    with full_precision(model.device):
        maps = HEATMAPS[method].draw(model, image, MapOptions(draws, seed, measure, rule))
    return _estimable(maps, draws_given(model, draws), measure)


def spread(relevance: Relevance, measure: str) -> Tensor:
    """The law of total variance at each pixel of LRP's maps, with the classes weighted by their shares: [3,H,W]."""
    (maps, shares, _), swapped = relevance, MEASURES[measure].swapped
    shares = (torch.full_like(shares, 1 / len(shares)) if swapped else shares)[:, None, None]
    evidence = maps.mean(0)
    over_draws = (shares * (maps - evidence).square_().mean(0)).sum(0)
    over_classes = (shares * (evidence - (shares * evidence).sum(0)).square()).sum(0)
    parts = [over_draws, over_classes] if swapped else [over_classes, over_draws]
    return torch.stack([*parts, over_draws + over_classes])


def _checked(model: Model, image: Tensor, method: str, measure: str) -> Tensor:
    if reason := obstacle(model, method, measure):
        raise DoubtscopeError(reason)
    batch = as_batch(image, model.input_shape)
    if len(batch) != 1:
        raise DoubtscopeError(f"explain takes one image, not {len(batch)}.")
    return match_channels(batch[0].detach().to(model.device, torch.float32), model.input_shape[0])


def _estimable(maps: Tensor, draws: int, measure: str) -> Tensor:
    if draws == 1:
        maps[slice(None) if MEASURES[measure].swapped else 1] = torch.nan
    return maps
