"""What a comparison needs of one method under one seed: a few numbers for each image."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from torch import Tensor

from ...measures.chance import chance_of, is_near_chance
from ...measures.uncertainty import PARTS
from ..decision import BASELINE, SCORE_COLUMN
from ..plan import Record
from ..storage import Study
from ..summary import ALIKE_BELOW

FROM_DRAWS = (*PARTS, BASELINE)  # The scores that follow from the probabilities alone.


@dataclass(frozen=True, eq=False)
class Run:
    """Its records have a study's columns, and all runs of a comparison list the same images in the same order.

    Every record needs "confidence" and the measure's parts, such as "variance_total". With labels, the clean one also
    has "accuracy" and "nll". A score is a further column, such as "score_energy".
    """

    clean: Record
    far: Mapping[str, Record] = field(default_factory=dict)  # By each foreign set's name.
    near: Mapping[str, Record] = field(default_factory=dict)
    noisy: Sequence[Record] = ()  # One that is as long as `clean` holds those same images, each under some noise.
    score: str | None = None  # If it is given, this ranks the images, and not the uncertainties.
    milliseconds: float | None = None  # For each image.
    leaks: Mapping[str, Tensor] = field(default_factory=dict)  # By column, each with its resamples [1+resamples].
    verdicts: Mapping[str, str] = field(default_factory=dict)  # By hypothesis.
    study: Study | None = None

    def ranked_by(self, measure: str) -> dict[str, str]:
        """What ranks the images for mistakes and for foreign data. Without a spread of draws, the total does both."""
        spreads = (each[f"{measure}_epistemic"] for each in (self.clean, *self.far.values(), *self.near.values()))
        total = BASELINE if self.clean[f"{measure}_total"].isnan().any() else "total"  # As for the thesis's measure.
        foreign = "epistemic" if any((each > ALIKE_BELOW).any() for each in spreads) else total
        return {"mistakes": self.score or total, "foreign": self.score or foreign}


def chance_notes(name: str, labels: Tensor, predictions: Tensor, classes: int) -> list[str]:
    """A note for a method that does no better than chance. It may be a baseline, so it keeps its row."""
    accuracy, chance = float((predictions == labels).double().mean()), chance_of(labels, predictions, classes)
    note = f"{name} has an accuracy of {accuracy:.0%}, and chance is {chance:.0%}. Are the labels in its order?"
    return [note] if is_near_chance(accuracy, chance, len(labels)) else []


def ranking(record: Record, by: str, measure: str) -> Tensor:
    """A number [N] for each image, which is higher for a more doubtful one."""
    if by == BASELINE:
        return 1 - record["confidence"]
    return record[f"{measure}_{by}" if by in PARTS else SCORE_COLUMN + by]
