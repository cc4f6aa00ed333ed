"""What a model file says about itself, in the one JSON string of its metadata. Reading that opens no network."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any, NamedTuple

import safetensors

from ..backbones.backbone import Fitted
from ..backbones.hub.files import is_downloaded
from ..backbones.lenet.posterior import Posterior
from ..backbones.trunk import HUB, MODULE, Origin, checked_shape
from ..data.catalogue import CATALOGUE, OWN, full_of
from ..data.framing import Framing
from ..data.pixels import SIDE
from ..measures.missed import Missed
from ..measures.thresholds import Yardstick
from ..measures.uncertainty import PARTS
from ..model import Card, Lineage, Quality
from ..runtime.errors import DoubtscopeError
from ..training.recipe import Recipe
from . import METHODS

FORMAT_VERSION = 5
ROLES = "backbone", "start"


class Header(NamedTuple):
    card: Card
    stored: type[Posterior] | type[Fitted]  # The class that its tensors make.
    networks: dict[str, Origin]  # The frozen networks that it needs, by their role. A whole LeNet has none.
    has_start: bool  # If so, and `networks` names no start, then its backbone is its start too.
    as_stored: list[str]  # The tensors that keep their type. All others become float32.

    @property
    def modules(self) -> list[Origin]:
        """The user's own networks, without which it cannot be opened."""
        return [each for each in self.networks.values() if each.kind == MODULE]

    @property
    def downloads(self) -> list[Origin]:
        """The networks from the hub that opening it would download first."""
        from_hub = (each for each in self.networks.values() if each.kind == HUB)
        return [each for each in from_hub if not is_downloaded(each.name, each.revision)]

    def as_json(self) -> str:
        card = self.card
        assert card.yardstick
        frozen = {
            "networks": {role: asdict(each) for role, each in self.networks.items()},
            "has_start": self.has_start,
            "as_stored": self.as_stored,
            "input_shape": card.input_shape,
            "framing": card.framing and asdict(card.framing),
            "other_names": card.other_names,
            "reads_digits": card.reads_digits,
        }
        return json.dumps(
            {
                "format_version": FORMAT_VERSION,
                "posterior": self.stored.kind,
                "classes": card.classes,
                **asdict(card.lineage),
                "figures": {images: quality._asdict() for images, quality in card.figures.items()},
                "percentiles": card.yardstick.percentiles,
                "readings": card.yardstick.counts,
                "missed": [each._asdict() for each in card.yardstick.missed],
                **(frozen if self.networks else {}),
            }
        )


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Report whatever shows that the file's parts do not fit together as damage."""
    try:
        yield
    except (safetensors.SafetensorError, ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        raise DoubtscopeError(f"{path.name} is damaged, or is not a Doubtscope model file.") from error


def read_header(path: Path) -> Header:
    with reading(path), safetensors.safe_open(path, "pt") as file:
        given = json.loads(file.metadata()["doubtscope"])
        is_newer = given["format_version"] > FORMAT_VERSION
        kinds = (each for method in METHODS.values() for each in method.stores if each.kind == given["posterior"])
        if not is_newer and (stored := next(kinds, None)):
            networks = {role: Origin(**each) for role, each in given.get("networks", {}).items()}
            shape = given["input_shape"] if networks else (file.get_slice("pixel_mean").get_shape()[0], SIDE, SIDE)
            card = _card(given, shape, networks, getattr(stored, "why_not_random", None))
            if networks and not (tuple(networks) in (ROLES[:1], ROLES) and issubclass(stored, Fitted)):
                raise ValueError("it does not stand on frozen features")
            return Header(card, stored, networks, bool(given.get("has_start")), [*given.get("as_stored", ())])
    if is_newer:
        raise DoubtscopeError(f"{path.name} was written by a newer Doubtscope. Upgrade to open it.")
    raise DoubtscopeError(f"{path.name} is damaged, or was made by a method that this Doubtscope lacks.")


def _card(given: dict[str, Any], shape: Any, networks: dict[str, Origin], why_not_random: str | None) -> Card:
    """Build the card, and check all that pages and commands rely on, so that damage shows here and not later."""
    lineage = Lineage(**{each.name: given[each.name] for each in fields(Lineage) if each.name in given})
    counts, missed = tuple(given.get("readings", ())), tuple(Missed(**each) for each in given.get("missed", ()))
    yardstick = Yardstick(given["percentiles"], len(given["classes"]), counts, missed=missed)
    card = Card(
        tuple(given["classes"]),
        checked_shape(shape),
        lineage,
        yardstick,
        {images: Quality(**quality) for images, quality in given["figures"].items()},
        runs_users_code=any(each.kind == MODULE for each in networks.values()),
        framing=Framing(**given["framing"]) if given.get("framing") else None,
        other_names=tuple(map(tuple, given.get("other_names", ()))),
        why_not_random=why_not_random,
        reads_digits=bool(given.get("reads_digits", full_of(lineage.data) == "mnist")),
    )
    if not (
        given["data"] in (*CATALOGUE, OWN)
        and Recipe(**lineage.recipe).images
        and all(each["data"] in CATALOGUE and each["images"] > 0 < each["validation"] for each in lineage.earlier_sets)
        and (not card.reads_digits or card.input_shape == (1, SIDE, SIDE))
        and all(isinstance(name, str) and name not in card.classes for name in lineage.held_out)
        and all(0 <= each.share <= 1 for each in missed)
        and "test" in card.figures
        and len(card.other_names) in (0, len(card.classes))
        and all(isinstance(parts[part], list) for parts in yardstick.percentiles.values() for part in PARTS)
        and "total" in yardstick.thresholds
        and yardstick.statement
    ):
        raise ValueError("the parts do not fit together")
    return card
