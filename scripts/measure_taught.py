"""The figures of the models that were taught shifts and outliers: python -m scripts.measure_taught [PART] [NAME...]

The parts are seeds and carry-over, which take models' names, ablation, which takes data sets' names, and left-out,
which takes those of families of shifts. All are on 1,000 test images, with the whole of each foreign set to draw from.
"""

import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from benchmarks.timing import header, row
from core import decompose, load_dataset, load_model
from core.data.pixels import to_images
from core.data.shifts import NOISES, SHIFTS
from core.measures.metrics import auroc
from core.methods.fitting import train
from core.methods.method import recipe_for
from core.model import Model
from core.runtime.seeds import stream
from core.study.plan import CLEAN, Condition, base_shift, shift_title, study_shifts
from core.study.planning import make_plan
from core.study.run import run_study
from core.study.storage import Study

DATA = ("mnist", "cifar10")
MODELS = ("mnist-open-set", "mnist-shift-aware", "cifar10-shift-aware")
ABLATION_EPOCHS, LEFT_OUT_EPOCHS = 12, 8
FAMILIES = {
    "noise": ("gaussian", "poisson", "salt-and-pepper"),
    "box": ("box",),
    "movement": ("rotation", "translation"),
    "detail": ("blur", "contrast", "jpeg"),
    "blend": ("blend",),
}
COLUMNS = "Hypotheses that hold", "Worst leak, H5", "H6", "Lowest AUROC, against clean", "Against noisy"


def studied(model: Model, seed: int = 0, shifts: Sequence[str] = NOISES, **settings: Any) -> Study:
    return run_study(model, make_plan(model, model.card.lineage.data, shifts=shifts, seed=seed, **settings), None)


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


def seeds(*names: str) -> None:
    """Do the verdicts depend on a study's seed?"""
    header("Model", "Seed", *COLUMNS, "Under the entropy measure")
    for model in map(load_model, names or MODELS):
        for study in (studied(model, seed) for seed in range(3)):
            row(f"`{model.name}`", study.plan.seed, *figures(study, "variance"), figures(study, "entropy")[0])


def unnamed_foreign() -> dict[str, Tensor]:
    """Two more sets that nothing was trained or tuned on: rendered letters, and crops of scikit-learn's two photos."""
    from sklearn.datasets import load_sample_images

    corners = torch.randint(330, (250, 2), generator=stream(0, "crops")).tolist()
    crops = [photo[None, y : y + 96, x : x + 96] for photo in load_sample_images().images for x, y in corners]
    return {"letters": load_dataset("letters-sample").images, "photo crops": torch.cat([*map(to_images, crops)])}


def epistemic(study: Study, name: str) -> Tensor:
    """The part under fixed draws: [N] for the clean images or a foreign set, and [levels,N] for a shift."""
    if name not in study.plan.levels:
        return study.record(Condition("fixed", name))["variance_epistemic"]
    return torch.stack([study.record(each)["variance_epistemic"] for each in study.plan.curve("fixed", name)])


def at_random_levels(study: Study, name: str) -> Tensor:
    curve = epistemic(study, name)[1:]
    return curve.gather(0, torch.randint(len(curve), (1, study.plan.images), generator=stream(0, name)))[0]


def carry_over(*names: str) -> None:
    """How do the models answer every shift and further foreign sets?

    The leak is computed as for H6. An AUROC tells a foreign set from images that are shifted at random levels.
    """
    for model in map(load_model, names or MODELS):
        study, extra = studied(model, shifts=study_shifts(), samplings=["fixed"]), unnamed_foreign()
        foreign, clean = {name: epistemic(study, name) for name in study.plan.all_foreign}, epistemic(study, CLEAN)
        foreign |= {name: decompose(model.predict(images)).epistemic.cpu() for name, images in extra.items()}
        rise = min(foreign[name].mean() for name in study.plan.foreign) - clean.mean()
        header(f"`{model.name}`", "Δ aleatoric", "Leak", *(f"AUROC, {name}" for name in foreign))
        row("Clean", "", "", *(f"{auroc(clean, each):.3f}" for each in foreign.values()))
        for name in study_shifts():
            first, *_, last = (study.record(each)["variance_aleatoric"] for each in study.plan.curve("fixed", name))
            leak = (epistemic(study, name).mean(1) - clean.mean()).abs().max() / rise
            aurocs = (f"{auroc(at_random_levels(study, name), each):.3f}" for each in foreign.values())
            row(shift_title(name), f"{last.mean() - first.mean():+.2f}", f"{leak:.2f}", *aurocs)


def left_out(*families: str) -> None:
    """Does `open-set` tell foreign images from shifts of a family that it was not taught?"""
    header("Family left out", "Shift", "Lowest AUROC, far sets", "Near set")
    for family in families or FAMILIES:
        taught = [name for name in SHIFTS if name not in FAMILIES[family]]
        model = train("mnist", replace(recipe_for("mnist", "open-set", epochs=LEFT_OUT_EPOCHS), shifts=tuple(taught)))
        study = studied(
            model, 0, [name for name in study_shifts() if base_shift(name) not in taught], samplings=["fixed"]
        )
        for name in study.plan.levels:
            found = {
                each: auroc(at_random_levels(study, name), epistemic(study, each)) for each in study.plan.all_foreign
            }
            near = min(found.pop(each) for each in study.plan.near)
            row(family, shift_title(name), f"{min(found.values()):.3f}", f"{near:.3f}")


def ablation(*sets: str) -> None:
    """Does training need both the noise and the outliers?"""
    header(f"{ABLATION_EPOCHS} epochs", "Trained with", "Test accuracy", *COLUMNS)
    for data in sets or DATA:
        for name, changes in {"noise alone": {"outliers": 0}, "outliers alone": {"noisy": 0}, "both": {}}.items():
            model = train(data, recipe_for(data, "shift-aware", epochs=ABLATION_EPOCHS, **changes))
            row(data, name, f"{model.card.figures['test'].accuracy:.2%}", *figures(studied(model), "variance"))


if __name__ == "__main__":
    parts: dict[str, Callable[..., None]] = {
        "seeds": seeds,
        "carry-over": carry_over,
        "ablation": ablation,
        "left-out": left_out,
    }
    for part in sys.argv[1:2] or parts:
        parts[part](*sys.argv[2:])
