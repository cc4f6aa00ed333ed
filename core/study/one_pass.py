"""The one-pass scores of a study: energy, and three distances from the study's own clean images.

A study has no training set, so the distances are fitted out of fold. A hash of its pixels puts each image, clean or
foreign, into a fold, and the image is scored by a reference of clean images from the other folds. So no reference
scores an image that it holds, or a copy of one, and clean and foreign images meet the same references.

Features tell much about a picture, so they are never stored. Only the first images' are in memory at the same time.
"""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ..data.contents import pixel_key
from ..model import Model
from ..runtime.devices import full_precision
from ..scores import DISTANCES, SCORES
from ..scores.distances import Reference, most_images
from ..scores.energy import energy
from ..scores.outputs import outputs_of, why_no_features, why_not_one_network
from .decision import SCORE_COLUMN, conditions_needed
from .plan import CLEAN, Condition, Plan, Record, joined

ONE_NETWORK = "one network"  # It stands in a condition's sampling, for the pass that draws no weights.
FOLDS = 5
MIN_REFERENCE = 10

# A report may be anonymous, so these sentences name nothing of the user's.
NOT_ONE_NETWORK = "No one-pass score is ranked, as no single network stands for this model."
NO_LOGITS = "No one-pass score is ranked: the model returns log-probabilities, and has no last linear layer."
NO_FEATURES = "Energy is the only one-pass score here. The others need the features of a last linear layer."
TOO_FEW = f"Energy is the only one-pass score here. The others need a reference of {MIN_REFERENCE} distinct images."


class Scored(NamedTuple):
    columns: dict[str, Record]  # The scores of the clean images, and those of each foreign set.
    note: str  # How they were fitted, or why some are missing.


def pass_once(model: Any, images: Tensor, labels: Tensor | None) -> Record:
    """All that the scores need of these images. Without `labels`, the predicted classes stand in."""
    with full_precision(model.device):
        logits, features = outputs_of(model.backbone(), images)
    record = {"energy": energy(logits)}
    if features is not None:
        keys = torch.tensor([pixel_key(image) for image in images])
        record |= {"features": features, "key": keys, "class": logits.argmax(1) if labels is None else labels}
    return record


def score_once(model: Model, plan: Plan, passes: Callable[[Condition], Iterator[Record]]) -> Scored:
    """Score the clean and the foreign images. `passes` gives a condition's results of `pass_once`, part by part."""
    if SCORES["energy"].obstacle(model):
        return Scored({}, NOT_ONE_NETWORK if why_not_one_network(model) else NO_LOGITS)
    parts = {each.shift: passes(each) for each in conditions_needed(plan, ONE_NETWORK)}
    references: list[Reference] = []
    note = NO_FEATURES
    if not why_no_features(model):
        first = joined(_enough(parts[CLEAN]))
        parts[CLEAN], references = chain([first], parts[CLEAN]), _references(first)
        note = _how_fitted(len(references[0].directions), plan.labelled) if references else TOO_FEW
    return Scored({name: joined(_scores(part, references) for part in each) for name, each in parts.items()}, note)


def _enough(parts: Iterable[Record]) -> Iterator[Record]:
    """The first parts, until they have all the images that the references may take."""
    count = 0
    for part in parts:
        yield part
        count += len(part["key"])
        if count >= most_images(part["features"].shape[1]):
            return


def _references(clean: Record) -> list[Reference]:
    """A reference for each fold, all of one size and without copies. There are none if they would be too small."""
    keys = clean["key"][: most_images(clean["features"].shape[1])].tolist()
    places = {key: place for place, key in enumerate(keys)}
    others = [[place for key, place in places.items() if key % FOLDS != fold] for fold in range(FOLDS)]
    size = min(map(len, others))
    if size < MIN_REFERENCE:
        return []
    return [Reference.fit(clean["features"][each[:size]], clean["class"][each[:size]]) for each in others]


def _scores(part: Record, references: list[Reference]) -> Record:
    scores = {"energy": part["energy"]}
    if references:
        scores |= {name: torch.empty_like(part["energy"]) for name in DISTANCES}
    for fold, reference in enumerate(references):
        chosen = part["key"] % FOLDS == fold
        for name, values in reference.distances(part["features"][chosen]).items():
            scores[name][chosen] = values
    return {SCORE_COLUMN + name: values for name, values in scores.items()}


def _how_fitted(size: int, labelled: bool) -> str:
    return (
        f"Energy and the three distances come from one pass without draws. The distances were fitted on this study's "
        f"clean images and their {'labels' if labelled else 'predicted classes'}, in {FOLDS} folds: every image, clean "
        f"or foreign, was scored against {size:,} clean images that include neither it nor a copy of it."
    )
