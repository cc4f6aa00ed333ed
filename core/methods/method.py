"""What a method is: its recipes, its fit and the state that it stores."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from ..backbones.backbone import Backbone, Fitted
from ..backbones.lenet.posterior import Posterior
from ..data.catalogue import OWN
from ..runtime.errors import DoubtscopeError, check_choice
from ..training.features import FeatureFitting, FeatureTask
from ..training.recipe import FEATURES, TRAINING_DATA, Recipe
from ..training.task import Fitting, HeadFitting, Task
from . import METHODS


@dataclass(frozen=True)
class Method:
    """`fit` learns all of LeNet's weights. `fit_features` learns from any network's frozen features, stored on disk.

    `fit_head` replaces the last layer of a trained LeNet, on that LeNet's own images and with its augmentation. It
    serves for any other network too, unless the method has a `fit_features`.

    A method that `builds_on` another starts from a trained model, and its `fit` also gets that model's posterior.
    One that has `fit` and `fit_head` uses the latter when it is given a model to start from.
    """

    about: str
    recipes: Mapping[str, Recipe]  # By the data's name, or FEATURES. Where one is missing, that of "mnist" serves.
    stores: tuple[type[Posterior] | type[Fitted], ...]  # What its fits give, so that a model file can be read again.
    fit: Callable[..., Fitting] | None = None
    fit_head: Callable[[Task, Backbone], HeadFitting] | None = None
    builds_on: str | None = None  # The method that is trained first, where no start is given.
    has_prior: bool = False  # Whether β and the prior's width can be set.
    on_start: Mapping[str, Any] = field(default_factory=dict)  # How its recipe changes when it is given a start.
    fit_features: Callable[[FeatureTask], FeatureFitting] | None = None
    borrows: bool = False  # Whether it can take its logits from a start, and its features from another backbone.

    @property
    def is_on_features(self) -> bool:
        return bool(self.fit_features or self.fit_head)

    @property
    def takes_a_start(self) -> bool:
        return bool(self.builds_on or self.fit_head)


def recipe_for(data: str, method: str, **changes: float | None) -> Recipe:
    """The recipe of the shipped model `<data>-<method>`, with those `changes` that are not None.

    With FEATURES as the `data`, it is the method's recipe for frozen features.
    """
    if data == "cifar10-sample":
        raise DoubtscopeError("The embedded CIFAR-10 sample is too small to train on. Download cifar10.")
    if data != FEATURES:
        check_choice("training data", data, (*TRAINING_DATA, OWN))
    check_choice("method", method, METHODS)
    given: dict[str, Any] = {name: value for name, value in changes.items() if value is not None}
    recipe = METHODS[method].recipes.get(data) or METHODS[method].recipes["mnist"]
    if not METHODS[method].has_prior and given.keys() & {"beta", "prior_std"}:
        able = [name for name, each in METHODS.items() if each.has_prior]
        raise DoubtscopeError(f"{method} has no β and no prior to set. These do: {', '.join(able)}.")
    if "alpha" in given and not recipe.alpha:
        raise DoubtscopeError("Only the attention method has an α to set.")
    return replace(recipe, method=method, **given)
