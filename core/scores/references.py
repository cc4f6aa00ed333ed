"""The reference that a caller gives to `epistemic_score`."""

from typing import Any

import torch

from ..data.catalogue import OWN
from ..data.containers.listings import list_images
from ..data.own import Surveyed
from .distances import Reference, most_images
from .outputs import outputs_of

READ_AT_ONCE = 64


def fit_reference(model: Any, source: Any, seed: int) -> Reference:
    """Fit a reference on any source of images. Labels only group them, so they need not be the model's classes."""
    network, listing = model.backbone(), list_images(source, size=model.input_shape)
    labels = set(listing.labels or ())
    indices = {label: index for index, label in enumerate(sorted(labels))} if len(labels) > 1 and all(labels) else None
    count, find_ink = most_images(network.last_layer.shape[1]), model.card.reads_digits or None
    data = Surveyed.of(listing).prepare(
        OWN, model.input_shape, count, seed, indices=indices, find_ink=find_ink, framing=model.card.framing
    )
    parts = [outputs_of(network, data.take(part).images) for part in torch.arange(len(data)).split(READ_AT_ONCE)]
    logits, features = (torch.cat(each) for each in zip(*parts, strict=True))
    return Reference.fit(features, data.labels if indices else logits.argmax(1))
