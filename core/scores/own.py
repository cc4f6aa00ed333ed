"""A user's function as a score. A pytorch-ood detector is such a function, which may need fitting first."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor
from torch.utils.data import DataLoader, TensorDataset

from ..model import Model, Preprocessing, sampling_of
from ..runtime.devices import in_chunks
from ..runtime.errors import DoubtscopeError
from ..runtime.functions import FORMS, VALUES_PER_CALL, Form, argument_names, as_numbers, call, form_taken
from .outputs import outputs_of, why_no_features, why_not_one_network

INPUTS = ("images", "probs", "logits", "features", "model")
ADVICE = f"A score's arguments get what their names say ({', '.join(INPUTS)}), and one of another name gets the images."
UNFITTED = "If it is not fitted yet, give familiar images to fit it on, as reference= or with --reference."
FITTED_AT_ONCE = 64

Reference = Callable[[], tuple[Tensor, Tensor]]  # It gives familiar images [N,C,H,W] and their classes [N].


def is_detector(function: Any) -> bool:
    """Whether it follows pytorch-ood's interface, in which a higher score is less familiar too."""
    return all(hasattr(function, name) for name in ("fit", "predict", "requires_fit"))


def needs_fitting(function: Any) -> bool:
    return is_detector(function) and bool(function.requires_fit)


@dataclass(frozen=True, eq=False)
class OwnScore:
    title: str
    function: Callable[..., Any]
    inputs: tuple[str, ...]  # What each of its arguments gets.
    advice: str
    _forms: list[Form] = field(default_factory=list, init=False, repr=False)  # Its first call finds the one.

    @classmethod
    def of(cls, name: str, function: Any, model: Model, reference: Reference | None, seed: int) -> "OwnScore":
        """With a `reference`, a copy of a detector that needs fitting is fitted on it."""
        title = f"The score {name}"
        if isinstance(function, type) or not callable(function):
            raise DoubtscopeError(f"{title} must be a function, or a detector that is built on your network.")
        if not is_detector(function):
            return cls(title, function, _inputs_of(title, function, model), ADVICE)
        if reference and needs_fitting(function):
            return cls(title, _fitted(title, function, model, *reference(), seed), ("images",), "")
        return cls(title, function, ("images",), UNFITTED if needs_fitting(function) else "")

    def __call__(self, model: Model, images: Tensor, seed: int, start: int, probs: Tensor | None = None) -> Tensor:
        """Scores [N], in float64 on the CPU. `probs` [T,N,K] are the model's for these images, if they are at hand."""
        if probs is None and "probs" in self.inputs:
            probs = model.predict(images, model.card.own_draws or 15, sampling_of(model), seed, start=start)

        def work(part: slice) -> Tensor:
            given = self._arguments(model, images[part], None if probs is None else probs[:, part])
            if not self._forms:
                forms = [each for each in FORMS if not (each.numpy and is_detector(self.function))]
                self._forms.append(form_taken(self.function, self.title, given, self.advice, forms))
            output = call(self.function, self.title, self._forms[0], given, seed, f"score at {start + part.start}")
            return self._checked(as_numbers(output, self.title), len(images[part]))

        return torch.cat(in_chunks(work, len(images), images.shape[1:].numel(), VALUES_PER_CALL))

    def _arguments(self, model: Any, images: Tensor, probs: Tensor | None) -> list[Any]:
        if is_detector(self.function):
            return [_for_detector(self.function, model, images)]
        given = {"images": images.cpu(), "probs": None if probs is None else probs.cpu(), "model": model}
        if {"logits", "features"} & set(self.inputs):
            logits, features = outputs_of(model.backbone(), images)
            given |= {"logits": logits.float(), "features": features}
        return [given[name] for name in self.inputs]

    def _checked(self, values: Tensor, count: int) -> Tensor:
        if values.shape not in ((count,), (count, 1), () if count == 1 else None):
            shape = list(values.shape)
            raise DoubtscopeError(f"{self.title} gives shape {shape} for {count} images, not one number each. {ADVICE}")
        if not values.isfinite().all():
            raise DoubtscopeError(f"{self.title} gives NaN or infinite values.")
        return values.reshape(count).double()


def _inputs_of(title: str, function: Any, model: Model) -> tuple[str, ...]:
    names: Sequence[str] = argument_names(function) or argument_names(function, optional=True)[:1] or ["images"]
    inputs = tuple(name if name in INPUTS else "probs" if name == "probabilities" else "images" for name in names)
    if len(set(inputs)) < len(inputs):
        raise DoubtscopeError(f"{title} takes {' and '.join(names)}, which cannot be told apart. {ADVICE}")
    for name, obstacle in (("logits", why_not_one_network), ("features", why_no_features)):
        if name in inputs and (reason := obstacle(model)):
            raise DoubtscopeError(f"{title} takes {name}, but {reason.partition('. ')[0].rstrip('.')}.")
    return inputs


def _for_detector(detector: Any, model: Model, images: Tensor) -> Tensor:
    """A detector is built on the model's own network, so it gets what that gets."""
    prepared = model.prepared(images) if isinstance(model, Preprocessing) else images
    return prepared.to(getattr(detector, "device", None) or "cpu")


def _fitted(title: str, detector: Any, model: Model, images: Tensor, classes: Tensor, seed: int) -> Any:
    def fit(given: Tensor) -> Any:
        copy = deepcopy(detector)
        copy.fit(DataLoader(TensorDataset(given, classes), FITTED_AT_ONCE))
        return copy

    prepared = torch.cat([_for_detector(detector, model, part).cpu() for part in images.split(FITTED_AT_ONCE)])
    return call(
        fit, f"{title} cannot be fitted: it", Form("the reference images", gradients=True), [prepared], seed, "fit"
    )
