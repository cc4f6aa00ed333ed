"""The shift-aware models' figures: python -m scripts.measure_shift_aware [seeds] [carry-over] [ablation]

All are on 1,000 test images, with the whole of each foreign set to draw from.
"""

import sys
from collections.abc import Sequence

import torch
from torch import Tensor

from benchmarks.timing import header, row
from core import decompose, load_dataset, load_model
from core.data.pixels import to_images
from core.data.shifts import NOISES
from core.measures.metrics import auroc
from core.methods.fitting import train
from core.methods.method import recipe_for
from core.model import Model
from core.runtime.seeds import stream
from core.study.plan import CLEAN, Condition, shift_title, study_shifts
from core.study.planning import make_plan
from core.study.run import run_study
from core.study.storage import Study

DATA = ("mnist", "cifar10")
ABLATION_EPOCHS = 12
COLUMNS = "Hypotheses that hold", "Worst leak, H5", "H6", "Lowest AUROC, against clean", "Against noisy"


def studied(model: Model, seed: int = 0, shifts: Sequence[str] = NOISES) -> Study:
    return run_study(model, make_plan(model, model.card.lineage.data, shifts=shifts, seed=seed), None)


def figures(study: Study, measure: str) -> list[str]:
    """A study's cells under `COLUMNS`. Each is the worst over both samplings and all foreign sets."""
    verdicts = study.rows("verdicts", measure=measure)
    missed = sorted({each["hypothesis"] for each in verdicts if each["verdict"] != "holds"})
    leaks = [
        [case["effect"] for each in verdicts if each["hypothesis"] == name for case in each["cases"]]
        for name in ("H5", "H6")
    ]
    aurocs = [study.rows("detection", measure=measure, part="epistemic", against=name) for name in (CLEAN, "noisy")]
    lowest = [min(rows, key=lambda each: each["auroc"]) for rows in aurocs]
    return [
        f"{7 - len(missed)}, not {' '.join(missed)}" if missed else "7",
        *("undefined" if None in each else f"{max(each):.3f}" for each in leaks),
        *(f"{each['auroc']:.4f} ({each['foreign']})" for each in lowest),
    ]


def seeds() -> None:
    """Do the verdicts depend on a study's seed?"""
    header("Model", "Measure", "Seed", *COLUMNS)
    for model in (load_model(f"{data}-shift-aware") for data in DATA):
        studies = [studied(model, seed) for seed in range(3)]
        for measure in ("variance", "entropy"):
            for study in studies:
                row(f"`{model.name}`", measure, study.plan.seed, *figures(study, measure))


def unnamed_foreign() -> dict[str, Tensor]:
    """Two more sets that nothing was trained or tuned on: rendered letters, and crops of scikit-learn's two photos."""
    from sklearn.datasets import load_sample_images

    corners = torch.randint(330, (250, 2), generator=stream(0, "crops")).tolist()
    crops = [photo[None, y : y + 96, x : x + 96] for photo in load_sample_images().images for x, y in corners]
    return {"letters": load_dataset("letters-sample").images, "photo crops": torch.cat([*map(to_images, crops)])}


def carry_over() -> None:
    """Does what the models were taught carry over to other shifts and other foreign sets?

    The leak is computed as for H6. An AUROC tells a foreign set from images that are shifted at random levels.
    """
    for model in (load_model(f"{data}-shift-aware") for data in DATA):
        study, extra = studied(model, shifts=study_shifts()), unnamed_foreign()
        plan, column = study.plan, "variance_epistemic"
        foreign = {name: study.record(Condition("fixed", name))[column] for name in plan.all_foreign}
        foreign |= {name: decompose(model.predict(images)).epistemic.cpu() for name, images in extra.items()}
        clean = study.record(Condition("fixed", CLEAN))[column]
        rise = torch.stack([foreign[name].mean() for name in plan.foreign]).mean() - clean.mean()
        header(f"`{model.name}`", "Δ aleatoric", "Leak", *(f"AUROC, {name}" for name in foreign))
        row("Clean", "", "", *(f"{auroc(clean, each):.3f}" for each in foreign.values()))
        for name in study_shifts():
            records = [study.record(condition) for condition in plan.curve("fixed", name)]
            curve = torch.stack([record[column] for record in records])
            shifted = curve[1:].gather(0, torch.randint(len(curve) - 1, (1, plan.images), generator=stream(0, name)))[0]
            aleatoric = records[-1]["variance_aleatoric"].mean() - records[0]["variance_aleatoric"].mean()
            leak = (curve.mean(1) - clean.mean()).abs().max() / rise
            row(
                shift_title(name),
                f"{aleatoric:+.2f}",
                f"{leak:.2f}",
                *(f"{auroc(shifted, each):.3f}" for each in foreign.values()),
            )


def ablation() -> None:
    """Does training need both the noise and the outliers?"""
    header(f"{ABLATION_EPOCHS} epochs", "Trained with", "Test accuracy", *COLUMNS)
    for data in DATA:
        for name, changes in {"noise alone": {"outliers": 0}, "outliers alone": {"noisy": 0}, "both": {}}.items():
            model = train(data, recipe_for(data, "shift-aware", epochs=ABLATION_EPOCHS, **changes))
            row(data, name, f"{model.card.figures['test'].accuracy:.2%}", *figures(studied(model), "variance"))


if __name__ == "__main__":
    parts = {"seeds": seeds, "carry-over": carry_over, "ablation": ablation}
    for part in sys.argv[1:] or parts:
        parts[part]()
