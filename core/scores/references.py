"""The reference that a caller gives to `epistemic_score`, or to a study for its detectors."""

import math
from typing import Any

import torch
from torch import Tensor

from ..data.catalogue import OWN
from ..data.containers.entries import Listing
from ..data.containers.listings import list_images
from ..data.labels import match_labels
from ..data.own import OwnSet, Surveyed
from ..model import Model, sampling_of
from .distances import Reference, most_images
from .outputs import outputs_of

READ_AT_ONCE = 64
DETECTOR_IMAGES, DETECTOR_VALUES = 5000, 2**27  # The most that a detector is fitted on.


def fit_reference(model: Any, source: Any, seed: int) -> Reference:
    """Fit a reference on any source of images. Labels only group them, so they need not be the model's classes."""
    network, listing = model.backbone(), list_images(source, size=model.input_shape)
    indices = {label: index for index, label in enumerate(_labels(listing))} or None
    data = _prepared(model, listing, most_images(network.last_layer.shape[1]), seed, indices)
    parts = [outputs_of(network, data.take(part).images) for part in torch.arange(len(data)).split(READ_AT_ONCE)]
    logits, features = (torch.cat(each) for each in zip(*parts, strict=True))
    return Reference.fit(features, data.labels if indices else logits.argmax(1))


def labelled_reference(model: Model, source: Any, seed: int) -> tuple[Tensor, Tensor]:
    """Images [N,C,H,W] and the model's classes [N] for them. Without labels, the predicted classes stand in."""
    listing, card, match = list_images(source, size=model.input_shape), model.card, None
    if labels := _labels(listing):
        match = match_labels(labels, card.classes, card.has_names, listing.stated, listing.in_folders, card.other_names)
    count = min(DETECTOR_IMAGES, DETECTOR_VALUES // math.prod(model.input_shape))
    data = _prepared(model, listing, count, seed, match.indices if match else None)
    images = data.take(torch.arange(len(data))).images
    if match:
        return images, data.labels
    parts = (model.predict(part, sampling=sampling_of(model), seed=seed) for part in images.split(READ_AT_ONCE))
    return images, torch.cat([probs.mean(0).argmax(1).cpu() for probs in parts])


def _labels(listing: Listing) -> list[str]:
    """Its distinct labels, or none unless there are several and every image has one."""
    labels = sorted(set(listing.labels or ()))
    return labels if len(labels) > 1 and all(labels) else []


def _prepared(model: Model, listing: Listing, count: int, seed: int, indices: dict[str, int] | None) -> OwnSet:
    options: dict[str, Any] = {"find_ink": model.card.reads_digits or None, "framing": model.card.framing}
    return Surveyed.of(listing).prepare(OWN, model.input_shape, count, seed, indices=indices, **options)
