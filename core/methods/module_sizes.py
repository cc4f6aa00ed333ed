"""Finding the size for a user's module that was given none, where the photos have no one size to offer."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import torch
import torch.nn.functional as F

from ..data.catalogue import OWN
from ..data.containers.entries import TRAINING
from ..data.labels import match_labels
from ..data.own import Surveyed
from ..data.pixels import MAX_SIDE
from ..model import Adaptable
from ..runtime.devices import full_precision
from ..runtime.errors import DoubtscopeError

USUAL_SIDES = 28, 32, 64, 96, 128, 224
TRIED = 64  # So many photos go through a start at each of those.


def with_size(network: Any, surveyed: Surveyed, *, is_start: bool) -> tuple[Any, list[str]]:
    """The network with the size that its module states or, for a start, does best at. A note says which that is."""
    sizes = {shape[1:] for shape in surveyed.shapes.values()}
    have_one = len(sizes) <= 1 and all(max(each) <= MAX_SIDE for each in sizes)
    if have_one or not isinstance(network, Adaptable) or network.stated_size():
        return network, []
    advice = "To choose another, use --size, or size= in Python."
    if stated := _stated_by(network):
        note = "No size was given, so your module gets the {}x{} that its pretrained_cfg states.".format(*stated)
        return network.told(shape=surveyed.shape(stated)), [f"{note} {advice}"]
    if not is_start:  # Without its own classes, nothing shows whether a size suits it.
        return network, []
    sized = {side: network.told(shape=surveyed.shape((side, side))) for side in USUAL_SIDES}
    if not (scores := {side: _score(each, surveyed) for side, each in sized.items() if _runs(each)}):
        return network, []
    best = max(scores, key=scores.__getitem__)
    found = ", ".join(f"{accuracy:.0%} at {side}" for side, (accuracy, _) in scores.items())
    note = f"No size was given, so the start was tried on some photos. It was right on {found}, and gets {best}x{best}."
    return sized[best], [f"{note} {advice}"]


def _stated_by(network: Any) -> tuple[int, ...]:
    """The height and width in the configuration that timm gives its modules."""
    return tuple(getattr(network.modules[0], "pretrained_cfg", {}).get("input_size", ()))[-2:]


def _runs(network: Any) -> bool:
    """Many modules take only one size. Making the card runs a few images through it."""
    with suppress(DoubtscopeError):
        return bool(network.card)
    return False


@torch.no_grad()
def _score(network: Any, surveyed: Surveyed) -> tuple[float, float]:
    """Its accuracy on some training photos, and then their log-likelihood, which settles a tie."""
    card, listing = network.card, surveyed.listing
    known = card.classes, card.has_names, listing.stated, listing.in_folders, card.other_names
    indices = match_labels(listing.labels or (), *known).indices
    training = {
        at: each for at, each in surveyed.shapes.items() if not listing.splits or listing.splits[at] == TRAINING
    }
    some = replace(surveyed, shapes=training).prepare(OWN, card.input_shape, TRIED, indices=indices)
    with full_precision(network.device):
        logits = torch.cat([network.backbone().logits(part).cpu() for part in some.images.split(8)])
    return float((logits.argmax(1) == some.labels).double().mean()), -float(F.cross_entropy(logits, some.labels))
