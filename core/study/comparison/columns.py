"""The columns of a comparison's table. Every table, page and export takes their titles and formats from here."""

import math
from typing import NamedTuple

HIGHER, LOWER = 1, -1
KINDS = ("near", "far")
AGAINST = ("clean", "noisy")


class Column(NamedTuple):
    name: str
    title: str
    direction: int  # HIGHER or LOWER is better.
    format: str  # As the built-in `format` takes it.
    meaning: str

    def text(self, value: float) -> str:
        """A value as a table shows it. A missing one is a dash."""
        return "–" if math.isnan(value) else format(value, self.format)


def foreign_column(kind: str, against: str) -> str:
    return f"auroc_{kind}_{against}"


COLUMNS = {
    column.name: column
    for column in (
        Column("accuracy", "Accuracy", HIGHER, ".1%", "The share of clean images that are predicted rightly."),
        Column("accuracy_noisy", "Noisy accuracy", HIGHER, ".1%", "The same share for the noisy images."),
        Column("nll", "NLL", LOWER, ".3f", "The negative log-likelihood of a clean image's label, in nats."),
        Column("ece", "ECE", LOWER, ".3f", "The expected calibration error on clean images, in 15 bins."),
        Column("aurc", "AURC", LOWER, ".4f", "The area under the risk-coverage curve of the clean images."),
        Column("auroc_mistakes", "AUROC mistakes", HIGHER, ".3f", "How well wrong answers are told from right ones."),
        *(
            Column(
                foreign_column(kind, against),
                f"AUROC {kind}/{against}",
                HIGHER,
                ".3f",
                f"How well the weakest {kind} foreign set is told from {against} images.",
            )
            for kind in KINDS
            for against in AGAINST
        ),
        Column("leak_h5", "H5 leak", LOWER, ".2f", "The aleatoric part's answer to foreign data, over that to noise."),
        Column("leak_h6", "H6 leak", LOWER, ".2f", "The epistemic part's answer to noise, over that to foreign data."),
        Column("holds", "Hypotheses held", HIGHER, ".2g", "How many of the seven hypotheses hold."),
        Column("milliseconds", "ms/image", LOWER, ".3g", "The time of one image's prediction with all its draws."),
    )
}
