"""Training settings. Each was chosen on validation images."""

from dataclasses import dataclass, replace

from .errors import check_choice, check_range


@dataclass(frozen=True)
class Recipe:
    method: str
    epochs: int
    beta: float  # The weight of the KL term.
    images: int | None = None  # None takes every image that is not held out.
    validation: int = 2000
    prior_std: float = 0.1
    initial_rho: float = -5.0
    learning_rate: float = 4e-3
    batch_size: int = 128
    translate: int = 0  # Pixels, each way.
    warp: float = 0.0  # How far each entry of the affine matrix may stray from the identity.
    mirror: bool = False
    seed: int = 0

    def __post_init__(self) -> None:
        check_range("The number of epochs", self.epochs, 1, 10_000, whole=True)
        check_range("Beta", self.beta, 0, 1000)
        if self.images is not None:
            check_range("The number of training images", self.images, 10, 60_000, whole=True)


THESIS = Recipe("thesis", epochs=40, beta=0.3, images=10_000, validation=5000, learning_rate=8e-3)
VARIATIONAL = {
    "mnist": Recipe("variational", epochs=40, beta=0.03, translate=2, warp=0.15),
    "cifar10": Recipe(
        "variational", epochs=600, beta=0.04, learning_rate=0.01, batch_size=256, translate=2, mirror=True
    ),
}


def recipe_for(data: str, method: str, **changes: float | None) -> Recipe:
    """The recipe of the shipped model `<data>-<method>`, with those `changes` that are not None."""
    check_choice("training data", data, VARIATIONAL)
    check_choice("method", method, ("variational", "thesis"))
    recipe = THESIS if method == "thesis" else VARIATIONAL[data]
    return replace(recipe, **{name: value for name, value in changes.items() if value is not None})  # type: ignore[arg-type]
