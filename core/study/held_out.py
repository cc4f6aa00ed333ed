"""A study's side of holding classes out: checking that the model never learned them, and reading their images."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from ..data.containers.entries import Listing
from ..data.labels import some
from ..data.own import SEEN, OwnSet
from ..model import Model, lineage_of
from ..runtime.errors import DoubtscopeError
from ..training.hold_out import Parted, among, check_no_output, check_not_trained

COPIES = 0.01  # So large a share of a class may have trained the model as copies, which lay in other classes' folders.
IS_NEAR = "The model was trained without this class, so its images are a near foreign set."


def check_held_out(model: Model, parts: Parted) -> None:
    """Stop if the model has an output for a held-out class, or its card shows that it trained on one."""
    unrecorded = _unrecorded(model, list(parts.held))
    check_no_output(model.name, model.card, unrecorded, parts.others)
    check_not_trained(model.name, lineage_of(model), unrecorded)


def with_notes(parts: Parted) -> Listing:
    """The remaining images. Their notes name any class that is too small to be a set."""
    few = [name for name, each in parts.held.items() if len(each.names) < 2]
    return parts.kept.noting(f"Held out, with one image only and so not used: {some(few)}.") if few else parts.kept


def held_out_sets(model: Model, parts: Parted, prepare: Callable[[int, Listing], OwnSet]) -> Iterator[OwnSet]:
    """A set for each held-out class. `prepare` gets its number and its listing, and leaves out what the model saw."""
    usable = {name: each for name, each in parts.held.items() if len(each.names) > 1}
    for number, (name, listing) in enumerate(usable.items(), start=1):
        data = prepare(number, listing)
        seen = [file for file, why in data.skipped if why == SEEN]
        if _unrecorded(model, [name]) and len(seen) > COPIES * len(data):
            raise DoubtscopeError(
                f"{model.name}'s card shows that it was trained on images of {name!r}, such as {seen[0]}, so that "
                "cannot be held out."
            )
        splits = " They come from every split." if listing.splits else ""
        yield replace(data, notes=(IS_NEAR + splits, *data.notes))


def _unrecorded(model: Model, names: Sequence[str]) -> list[str]:
    """Those of the classes for which only the user's word says that the model was trained without them."""
    recorded = among(lineage_of(model).held_out, names)
    return [name for name in names if name not in recorded]
