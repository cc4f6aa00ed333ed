"""The settings that train a method. Those of the shipped models were chosen on validation images."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from math import ceil
from typing import Any

from ..runtime.errors import check_range

TRAINING_DATA = ("mnist", "cifar10", "mnist-sample")
FEATURES = "features"  # The key of a method's recipe for frozen features, among those for LeNet on each data set.
TEACHING = ("noisy", "outliers", "handwriting", "shifts")


@dataclass(frozen=True)
class Recipe:
    method: str = ""
    epochs: int = 1
    beta: float = 0.0  # The weight of the prior against the data.
    images: int | None = None  # None takes every image that is not held out.
    validation: int = 2000
    prior_std: float = 0.1
    initial_rho: float = -5.0
    learning_rate: float = 4e-3
    decay: float = 0.0  # Muon's weight decay.
    batch_size: int = 128
    translate: int = 0  # The most pixels by which an image is moved in each direction.
    warp: float = 0.0  # How far each entry of the affine matrix may stray from the identity.
    mirror: bool = False
    dropout: float = 0.0
    members: int = 1  # Networks that are trained side by side, or samples that are stored.
    second_share: float = 0.0  # Epochs that follow a trained network's, as a share of those.
    second_rate: float = 0.0  # The learning rate of those further epochs.
    # Shift-aware and open-set train by these. A model that starts from another keeps them, as a record: see TEACHING.
    noisy: float = 0.0  # Damaged images in a batch, for each clean one.
    outliers: float = 0.0  # Synthetic outliers in a batch, for each clean image.
    handwriting: float = 0.0  # Made-up digits for each clean image. With them, most outliers are made-up characters.
    alpha: float = 0.0  # The strength of attention.
    shifts: tuple[str, ...] = ()  # The shifts that damage copies of the training images.
    seed: int = 0

    def __post_init__(self) -> None:
        object.__setattr__(self, "shifts", tuple(self.shifts))  # A model file gives a list.
        check_range("The number of epochs", self.epochs, 1, 10_000, whole=True)
        check_range("Beta", self.beta, 0, 1000)
        check_range("The prior's width", self.prior_std, 0.001, 100)
        check_range("The learning rate", self.learning_rate, 1e-6, 1e6)
        check_range("Alpha", self.alpha, 0, 100)
        check_range("The seed", self.seed, 0, 2**32 - 1, whole=True)
        if self.images is not None:
            check_range("The number of training images", self.images, 10, 60_000, whole=True)

    def for_card(self, images: int) -> dict[str, Any]:
        """Its fields as a model file gives them back, once so many images have trained the model."""
        return asdict(self) | {"images": images, "shifts": list(self.shifts)}

    @property
    def augments(self) -> bool:
        return bool(self.translate or self.warp or self.mirror)

    def without_augmentation(self) -> "Recipe":
        return replace(self, translate=0, warp=0.0, mirror=False)

    @property
    def total_epochs(self) -> int:
        return self.epochs + ceil(self.second_share * self.epochs)

    def second_stage(self) -> "Recipe":
        """The settings for the epochs that follow a trained network's."""
        return replace(self, epochs=self.total_epochs - self.epochs, learning_rate=self.second_rate)


def varied(recipes: Mapping[str, Recipe], **changes: Any) -> dict[str, Recipe]:
    """Each data set's recipe with these changes. A change that differs between the sets is a dict by their names."""
    return {
        data: replace(recipe, **{key: new[data] if isinstance(new, dict) else new for key, new in changes.items()})
        for data, recipe in recipes.items()
    }
