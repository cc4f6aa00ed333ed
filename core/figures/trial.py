"""A trial as HTML: before and after, and the pictures that a guard refuses."""

import base64
import io
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from ..data.catalogue import CATALOGUE
from ..data.datasets import Dataset
from ..measures.calibration import percentage
from ..measures.rule import scores_of, unless_unfamiliar
from ..measures.thresholds import READINGS
from ..measures.uncertainty import decompose
from ..model import Model
from ..study.risks import Stop
from ..study.trial import FIRST_FOREIGN, Trial, Tried, plainly_sure
from .style import TEMPLATES, percent
from .tiles import data_url, to_picture

EXAMPLES, MOST_PICTURES, THUMBNAIL = 3, 300, 96

Sets = Mapping[str, Dataset]


def _macros() -> Any:
    return TEMPLATES.get_template("trial.html").module


def _title(kind: int, tried: Tried, sets: Sets) -> str:
    if kind < FIRST_FOREIGN:
        return "Under noise" if tried.gaussian else "Clean"
    return CATALOGUE[tried.data].title if tried.data in CATALOGUE else sets[tried.data].title


def _share(mask: Tensor) -> float:
    return float(mask.double().mean())


def _judged(probs: Tensor, labels: Tensor | None, is_sure: Tensor) -> tuple[float, float] | None:
    """The shares of all images that are right, and that are sure but wrong."""
    return None if labels is None else (_share(right := probs.argmax(1) == labels), _share(is_sure & ~right))


def before_after_html(model: Model, trial: Trial, sets: Sets, has_start: bool) -> str:
    """A row for each kind of image. A picture's `data-pick` is its kind's place in the trial and its own row."""
    rows = []
    for kind, (tried, was_sure) in enumerate(zip(trial, plainly_sure(model, trial), strict=True)):
        data, readings, mean = sets[tried.data], tried.readings(model), tried.probs.mean(0)
        labels = data.labels[tried.places] if kind < FIRST_FOREIGN else None
        examples = [
            {
                "pick": f"{kind} {row}",
                "source": data_url(to_picture(tried.image(row, data, model))),
                "before": (model.classes[int(tried.plain[row].argmax())], float(tried.plain[row].max())),
                "after": (model.classes[int(mean[row].argmax())], READINGS[readings[row]]),
            }
            for row in range(min(EXAMPLES, len(readings)))
        ]
        before = {"sure": _share(was_sure), "unsure": _share(~was_sure)}
        after = {word: _share(readings == place) for place, word in enumerate(READINGS)}
        sides = (before, tried.plain, was_sure), (after, mean, readings == READINGS.index("sure"))
        judged = [(shares, _judged(probs, labels, is_sure)) for shares, probs, is_sure in sides]
        rows.append({"title": _title(kind, tried, sets), "tried": tried, "examples": examples, "sides": judged})
    are_samples = trial[-1].data in CATALOGUE
    return str(_macros().before_after(rows, model.card.lineage, has_start, are_samples))


def guard_stage(model: Model, trial: Trial, sets: Sets, stops: Sequence[Stop]) -> dict[str, Any]:
    """All that the browser needs to move the risk slider by itself: the pictures, and what each stop makes of them."""
    clean, data = trial[0], sets[trial[0].data]
    mean, labels = clean.probs.mean(0), data.labels[clean.places]
    scores = scores_of(mean.amax(1), decompose(clean.probs))
    rule = next((stop.guard.rule for stop in stops if stop.guard), None)
    doubt = unless_unfamiliar(scores, rule.score, rule.reader) if rule else scores["softmax"]
    # The images are in random order, so the first of them stand for all.
    shown, is_wrong = doubt[:MOST_PICTURES].argsort(descending=True, stable=True), mean.argmax(1) != labels
    pictures = [
        {
            "pick": f"0 {row}",
            "source": _thumbnail(clean.image(row, data, model)),
            "title": f"Label {model.classes[labels[row]]}, predicted {model.classes[int(mean[row].argmax())]} at "
            f"{percent(float(mean[row].max()))}",
            "is_wrong": bool(is_wrong[row]),
        }
        for row in shown.tolist()
    ]

    def at(stop: Stop) -> dict[str, Any]:
        masks = [stop.guard.rule(each.probs).accepted for each in trial] if stop.guard else []
        accepted = masks[0] if masks else torch.zeros_like(is_wrong)
        counts = [int(each.sum()) for each in (~accepted, ~accepted & is_wrong, accepted, accepted & is_wrong)]
        others = [(_title(kind, trial[kind], sets), _share(masks[kind])) for kind in range(1, len(masks))]
        return {
            "risk": percentage(stop.risk),
            "is_proven": bool(stop.guard),
            "refused": int((~accepted[shown]).sum()),
            "words": str(_macros().promise(stop, *counts, others)),
        }

    return {"html": str(_macros().guard(pictures, len(labels))), "stops": [*map(at, stops)]}


def _thumbnail(image: Tensor) -> str:
    """A small JPEG, as hundreds go to the browser."""
    picture = to_picture(image)
    picture.thumbnail((THUMBNAIL, THUMBNAIL))
    picture.save(file := io.BytesIO(), "JPEG", quality=80)
    return "data:image/jpeg;base64," + base64.b64encode(file.getvalue()).decode()
