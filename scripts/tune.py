"""Compare recipes on validation images only.

python -m scripts.tune cifar10 variational '{"beta": 0.1}' '{"beta": 0.03, "epochs": 100}'
python -m scripts.tune cifar10 sgmcmc '{"start": "cifar10-point", "beta": 0.01}'
"""

import json
import sys
import time

import torch
import torch.nn.functional as F

from core import decompose, load_model, shift
from core.data.datasets import Dataset
from core.data.shifts import NOISES, SHIFTS
from core.measures.metrics import auroc
from core.methods.fitting import train
from core.methods.method import recipe_for
from core.model import Model
from core.runtime.seeds import stream
from core.training.outliers import outliers
from core.training.splits import split

from .held_out import HELD_OUT


def other_noises(images: torch.Tensor) -> dict[str, torch.Tensor]:
    """Noises that neither training nor any study uses, so that tuning may look at them."""
    speckle = torch.randn(images.shape, generator=stream(0, "speckle"))
    return {
        "speckle": (images * (1 + speckle / 2)).clamp(0, 1),
        "pixelated": F.interpolate(F.avg_pool2d(images, 4), scale_factor=4),
        "shaken": F.avg_pool2d(images, (1, 9), 1, (0, 4)),
        "dimmed": 0.4 * images,
    }


def separation(model: Model, validation: Dataset) -> dict[str, float]:
    """Stand-ins for a study's figures: outliers of families that training never uses take the foreign sets' place."""
    images = validation.images[:2000]
    levels = [(name, level) for name in NOISES for level in SHIFTS[name].levels[1:]]
    noisy = {
        name: torch.cat([shift(images[:150], name, level) for each, level in levels if each == name]) for name in NOISES
    }
    clean, shifted = decompose(model.predict(images)), [decompose(model.predict(each)) for each in noisy.values()]
    figures = {f"clean {part}": float(getattr(clean, part).mean()) for part in ("aleatoric", "epistemic")}
    figures["worst noisy epistemic"] = max(float(each.epistemic.view(-1, 150).mean(1).max()) for each in shifted)
    others = {name: decompose(model.predict(each)).epistemic for name, each in other_noises(images[:500]).items()}
    for family, masks in HELD_OUT.items():
        odd = decompose(model.predict(outliers(1000, images.shape[1], [masks], stream(0, family))))
        figures |= {
            f"{family} aleatoric": float(odd.aleatoric.mean()),
            f"{family} epistemic": float(odd.epistemic.mean()),
            f"{family} AUROC clean": auroc(clean.epistemic, odd.epistemic),
            f"{family} AUROC noisy": sum(auroc(each.epistemic, odd.epistemic) for each in shifted) / len(shifted),
        }
        figures |= {f"{family} AUROC {name}": auroc(values, odd.epistemic) for name, values in others.items()}
    return figures


def main(data: str, method: str, *variants: str) -> None:
    for variant in variants:
        began, changes = time.perf_counter(), {"validation": 5000} | json.loads(variant)
        start = load_model(changes.pop("start")) if "start" in changes else None
        recipe = recipe_for(data, method, **changes)
        model = train(data, recipe, start=start, test=False)
        card = model.card
        figures = {**card.lineage.history[-1], **card.lineage.fitted}
        figures |= {f"validation_{name}": value for name, value in card.figures["validation"]._asdict().items()}
        figures |= separation(model, split(data, recipe).validation) if method == "shift-aware" else {}
        listed = ", ".join(f"{name} {value:.4g}" for name, value in figures.items())
        print(f"{data}-{method} {variant}: {listed}, {time.perf_counter() - began:.0f} s", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
