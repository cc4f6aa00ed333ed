"""What a model is: one protocol that all follow, a small one for each further ability, and the card that describes it.

Axes: T draws, N images, C channels, K classes, D features. Images are floats in 0..1.
"""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol, runtime_checkable

import torch
from torch import Tensor

from .data.catalogue import OWN
from .data.framing import Framing
from .data.pixels import Shape
from .data.shifts import NOISES
from .measures.thresholds import Yardstick
from .runtime.errors import DoubtscopeError, check_range

SAMPLINGS = ("fixed", "random")
MAX_DRAWS = 1000


class Quality(NamedTuple):
    accuracy: float
    nll: float
    ece: float


@dataclass(frozen=True)
class Lineage:
    """What a model was trained on, and how. It is empty for a network that was trained elsewhere."""

    data: str = OWN  # A set's name in the catalogue, or else the user's own images.
    recipe: Mapping[str, Any] = field(default_factory=dict)  # The fields of its `Recipe`.
    seen: Sequence[int] = field(default_factory=list)  # Which images of an embedded sample studies must leave out.
    seen_hashes: Sequence[str] = field(default_factory=list)  # Hashes of the user's images that studies must leave out.
    history: Sequence[Mapping[str, float]] = field(default_factory=list)  # Each epoch's figures, its start's included.
    fitted: Mapping[str, float] = field(default_factory=dict)  # What the method found, such as a prior's precision.
    trained_on: str = ""  # The name of the device that it was trained on.
    earlier_sets: Sequence[Mapping[str, Any]] = field(default_factory=list)  # The `named_sets` of its frozen networks.
    tested: int = 0  # How many images were kept for the test.
    held_out: Sequence[str] = field(default_factory=list)  # Classes of its data that it neither trained on nor answers.

    @property
    def named_sets(self) -> list[dict[str, Any]]:
        """Each named set that it or its frozen networks saw, with the numbers of images that settle the split."""
        own = {"data": self.data, "images": self.images, "validation": self.recipe.get("validation")}
        own |= {"held_out": list(self.held_out)} if self.held_out else {}
        return [*map(dict, self.earlier_sets), *([own] if self.data != OWN and self.images else [])]

    @property
    def method(self) -> str:
        return self.recipe.get("method", "")

    @property
    def images(self) -> int:
        return self.recipe.get("images", 0)

    @property
    def caveat(self) -> str:
        """What must be said wherever its verdicts appear: what it, or the model that it started from, was taught."""
        shifts, taught_itself = self.recipe.get("shifts"), self.method in ("shift-aware", "open-set")
        # Familiarity's shifts are its own. A recipe that names none is from before further shifts were taught.
        is_fitted = self.method == "familiarity"
        names = "some shifts" if is_fitted else f"the shifts {', '.join(shifts or NOISES)}"
        noise = f"saw {names} in training"
        if taught_itself:
            opening, facts = "", (f"it {noise}", "its disagreement on foreign images is trained in, not inferred")
        else:
            opening = "it started from a network "
            facts = f"that {noise}", "whose answer to foreign images is trained in, not inferred"
        taught = [fact for name, fact in zip(("noisy", "outliers"), facts, strict=True) if self.recipe.get(name)]
        said = [opening + ", and ".join(taught)] if taught else []
        if is_fitted and shifts:
            said.append(
                f"it was fitted on copies of its training images under the shifts {', '.join(shifts)}, "
                "so its answer to those is learned, not inferred"
            )
        return "; ".join(said)


@dataclass(frozen=True)
class Card:
    """All that can be known about a model without running it."""

    classes: tuple[str, ...]
    input_shape: Shape
    lineage: Lineage = field(default_factory=Lineage)
    yardstick: Yardstick | None = None  # Without one, a prediction gets no percentiles and no reading.
    figures: Mapping[str, Quality] = field(default_factory=dict)  # Keyed by "validation" and "test".
    has_names: bool = True  # If not, `classes` are just the indices, and the data may name them.
    recognised: str | None = None  # A sentence on how a user's network is made to give draws.
    why_not_fixed: str | None = None  # Why its draws cannot be repeated, if they cannot.
    own_draws_are_costly: bool = False  # Whether random sampling takes a pass for every image.
    runs_users_code: bool = True  # If so, its fingerprint does not settle what it answers.
    framing: Framing | None = None  # How a picture becomes its input. Without one, it gets the largest centre.
    other_names: tuple[tuple[str, ...], ...] = field(default=(), repr=False)  # For each class, such as its synset.
    why_not_random: str | None = None  # A sentence on why neither the seed nor the sampling changes its draws, if so.
    reads_digits: bool = False  # If so, the ink in a picture is found and laid out as in MNIST.
    own_draws: int | None = None  # How many draws every pass gives anyway. A study then takes them all by default.


@runtime_checkable
class Model(Hashable, Protocol):
    """A classifier that gives several draws of probabilities. It is immutable and hashable, as visitors share it."""

    @property
    def name(self) -> str: ...

    @property
    def card(self) -> Card: ...

    @property
    def classes(self) -> tuple[str, ...]: ...

    @property
    def input_shape(self) -> Shape: ...

    @property
    def device(self) -> torch.device: ...

    @property
    def fingerprint(self) -> str:
        """A hash that changes with its weights."""

    @property
    def members(self) -> int | None:
        """The most draws that it can give, or None if it can give any number."""

    def predict(
        self, images: Tensor, draws: int = 15, sampling: str = "fixed", seed: int = 0, *, start: int = 0
    ) -> Tensor: ...


@runtime_checkable
class Differentiable(Protocol):
    def why_no_gradients(self) -> str | None: ...

    def logits(self, images: Tensor, draws: int = 15, seed: int = 0) -> Tensor:
        """Logits [T,N,K] under the fixed draws, with gradients for the images."""


class Relevance(NamedTuple):
    maps: Tensor  # [T,J,H,W] for J classes
    shares: Tensor  # [J], each class's share of the mean prediction
    classes: Tensor  # [J], their indices in rising order


@runtime_checkable
class Relevant(Protocol):
    def why_no_relevance(self) -> str | None: ...

    def relevance(self, image: Tensor, draws: int, seed: int, rule: str, also: int | None = None) -> Relevance:
        """Run LRP under the fixed draws, for at least the likeliest classes and the class `also`."""


@runtime_checkable
class Adaptable(Protocol):
    """A model that may leave its size, its classes' names and its yardstick to be found from the user's data."""

    def stated_size(self) -> tuple[int, ...] | None: ...

    def sized_for(self, shape: Sequence[int]) -> Model:
        """The model for images [C,H,W] like these, unless it has stated a size."""

    def told(
        self, shape: Shape | None = None, classes: tuple[str, ...] | None = None, yardstick: Yardstick | None = None
    ) -> Model:
        """The model with what has been found out from a data set."""


@runtime_checkable
class Preprocessing(Protocol):
    def prepared(self, images: Tensor) -> Tensor:
        """Images in 0..1 as the user's own network or function gets them."""


@runtime_checkable
class Movable(Protocol):
    def on(self, device: torch.device) -> Model: ...


def is_model(candidate: object) -> bool:
    """Whether it is a model. One that does not know its size yet counts, although it has no card so far."""
    return isinstance(candidate, Adaptable | Model)


def lineage_of(model: Model) -> Lineage:
    """Its card's lineage. That of a user's network is empty, and is known before the network has a size or a card."""
    return Lineage() if isinstance(model, Adaptable) else model.card.lineage


def sized_for(model: Model, shape: Sequence[int]) -> Model:
    """The model itself, ready for images [C,H,W] like these. A module or a name in its place is refused."""
    if isinstance(model, Adaptable):
        return model.sized_for(shape)
    if not hasattr(model, "predict"):
        raise DoubtscopeError(f"Expected a model from load_model or wrap, not a {type(model).__name__}.")
    return model


def sampling_of(model: Model) -> str:
    """All images meet the same draws, so that an image's place changes nothing. Only an unseeded module has none."""
    return "random" if model.card.why_not_fixed else "fixed"


def draws_given(model: Model, draws: int) -> int:
    """How many draws a model gives when it is asked for `draws`."""
    check_range("The number of draws", draws, 1, MAX_DRAWS, whole=True)
    return min(draws, model.members or draws)


def draws_note(model: Model, draws: int) -> str | None:
    """A sentence for the user if the model gives fewer draws than it is asked for, and otherwise None."""
    if (own := model.card.own_draws) == 1:
        return f"{model.name} gives one draw, so its epistemic part is not estimable. That takes probabilities [T,N,K]."
    if own and own < draws:
        return f"{model.name} gives {own} draws, not {draws}."
    if model.members == 1:
        return f"{model.name} is one network, so it gives one draw and its epistemic part is not estimable."
    if model.members and model.members < draws:
        return f"{model.name} stores {model.members} networks, so it gives {model.members} draws, not {draws}."
    return None
