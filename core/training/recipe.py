"""The methods, and the settings that train them. Each setting was chosen on validation images."""

from dataclasses import dataclass, replace
from math import ceil
from typing import Any, NamedTuple

from ..data.catalogue import OWN
from ..runtime.errors import DoubtscopeError, check_choice, check_range

TRAINING_DATA = ("mnist", "cifar10", "mnist-sample")


class Method(NamedTuple):
    about: str
    has_prior: bool = False  # β and the prior's width apply.
    builds_on: str | None = None  # The method whose model it starts from.


METHODS = {
    "variational": Method("a Gaussian for every weight, fitted on the ELBO", has_prior=True),
    "thesis": Method("variational, by the thesis's recipe on 10,000 images", has_prior=True),
    "shift-aware": Method("networks taught to agree on noise and to disagree on synthetic outliers"),
    "ensemble": Method("networks trained from different initial weights"),
    "sgmcmc": Method("stored samples of cyclical SGHMC", has_prior=True, builds_on="point"),
    "dropout": Method("dropout, left on for prediction"),
    "laplace": Method("a Gaussian from the last layer's curvature", builds_on="point"),
    "last-layer": Method("a variational last layer on one network", has_prior=True, builds_on="point"),
    "perturbation": Method("one network with Gaussian noise on its weights", builds_on="point"),
    "closed-form": Method("the variational posterior, with means and variances in place of draws", True, "variational"),
    "point": Method("one network, which has no epistemic part"),
    "attention": Method(
        "variational, trained further with attention from its own uncertainty map", True, "variational"
    ),
}
SHIPPED_METHODS = [method for method in METHODS if method != "attention"]


@dataclass(frozen=True)
class Recipe:
    method: str
    epochs: int
    beta: float = 0.0  # The weight of the prior against the data.
    images: int | None = None  # None takes every image that is not held out.
    validation: int = 2000
    prior_std: float = 0.1
    initial_rho: float = -5.0
    learning_rate: float = 4e-3
    decay: float = 0.0  # Muon's weight decay.
    batch_size: int = 128
    translate: int = 0  # Pixels, each way.
    warp: float = 0.0  # How far each entry of the affine matrix may stray from the identity.
    mirror: bool = False
    dropout: float = 0.0
    members: int = 1  # Networks that are trained side by side, or samples that are stored.
    second_share: float = 0.0  # Epochs that follow a trained network's, as a share of those.
    second_rate: float = 0.0  # Their learning rate.
    # Only shift-aware trains by these two. A model that starts from another keeps them, as a record of its teaching.
    noisy: float = 0.0  # Noisy images in a batch, for each clean one.
    outliers: float = 0.0  # And synthetic outliers.
    alpha: float = 0.0  # The strength of attention.
    seed: int = 0

    def __post_init__(self) -> None:
        check_choice("method", self.method, METHODS)
        check_range("The number of epochs", self.epochs, 1, 10_000, whole=True)
        check_range("Beta", self.beta, 0, 1000)
        check_range("The prior's width", self.prior_std, 0.001, 100)
        check_range("The learning rate", self.learning_rate, 1e-6, 1e6)
        check_range("Alpha", self.alpha, 0, 100)
        check_range("The seed", self.seed, 0, 2**32 - 1, whole=True)
        if self.images is not None:
            check_range("The number of training images", self.images, 10, 60_000, whole=True)

    @property
    def total_epochs(self) -> int:
        return self.epochs + ceil(self.second_share * self.epochs)

    def second_stage(self) -> "Recipe":
        return replace(self, epochs=self.total_epochs - self.epochs, learning_rate=self.second_rate)


_THESIS = Recipe("thesis", epochs=40, beta=0.3, images=10_000, validation=5000, learning_rate=8e-3)
_VARIATIONAL = {
    "mnist": Recipe("variational", epochs=40, beta=0.03, translate=2, warp=0.15),
    "cifar10": Recipe(
        "variational", epochs=600, beta=0.04, learning_rate=0.01, batch_size=256, translate=2, mirror=True
    ),
}
_POINT = {
    "mnist": Recipe("point", epochs=30, learning_rate=0.02, decay=0.06, batch_size=256, translate=2, warp=0.15),
    "cifar10": Recipe("point", epochs=40, learning_rate=0.02, decay=0.05, batch_size=256, translate=2, mirror=True),
}
# How the other methods differ from `point`, for MNIST and for CIFAR-10.
_CHANGES: dict[str, tuple[dict[str, Any], dict[str, Any]]] = {
    "dropout": ({"dropout": 0.1}, {"dropout": 0.04}),
    "ensemble": ({"members": 10}, {"members": 10, "epochs": 30}),
    "last-layer": ({"beta": 0.3, "initial_rho": -3.0, "second_share": 0.1, "second_rate": 0.005},) * 2,
    "sgmcmc": (
        {"beta": 0.1, "members": 15, "second_share": 1.0, "second_rate": 0.02},
        {"beta": 0.1, "members": 15, "second_share": 1.0, "second_rate": 0.004},
    ),
    "attention": ({"alpha": 0.2, "second_share": 0.1, "second_rate": 0.001},) * 2,
    "shift-aware": (
        {"noisy": 0.5, "outliers": 1.0, "decay": 0.02},
        {"epochs": 50, "members": 2, "noisy": 0.25, "outliers": 0.25, "decay": 0.03},
    ),
}


def recipe_for(data: str, method: str, **changes: float | None) -> Recipe:
    """The recipe of the shipped model `<data>-<method>`, with those `changes` that are not None."""
    if data == "cifar10-sample":
        raise DoubtscopeError("The embedded CIFAR-10 sample is too small to train on. Download cifar10.")
    check_choice("training data", data, (*TRAINING_DATA, OWN))
    check_choice("method", method, METHODS)
    given: dict[str, Any] = {name: value for name, value in changes.items() if value is not None}
    if not METHODS[method].has_prior and given.keys() & {"beta", "prior_std"}:
        able = [name for name, each in METHODS.items() if each.has_prior]
        raise DoubtscopeError(f"{method} has no β and no prior to set. These do: {', '.join(able)}.")
    if "alpha" in given and method != "attention":
        raise DoubtscopeError("Only the attention method has an α to set.")
    # The user's own data gets MNIST's recipes, which mirror nothing, but the shorter steps of CIFAR-10's sampler.
    cautious, data = data == OWN and method == "sgmcmc", "cifar10" if data == "cifar10" else "mnist"
    base = {"thesis": _THESIS, "variational": _VARIATIONAL[data]}
    own = _CHANGES[method][data == "cifar10" or cautious] if method in _CHANGES else {}
    return replace(base.get(METHODS[method].builds_on or method, _POINT[data]), method=method, **own | given)
