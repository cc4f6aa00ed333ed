"""The shipped LeNets' figures on the full test sets: python -m scripts.measure_models"""

from statistics import fmean

from benchmarks.shipped import shipped_lenets
from benchmarks.timing import header, row
from core import decompose, load_dataset, load_model
from core.data.catalogue import FOREIGN, FURTHER_FOREIGN, sample_of
from core.measures import metrics
from core.methods.fitting import quality_of


def main() -> None:
    for data in ("mnist", "cifar10"):
        sets = [load_dataset(name) for name in (data, *FOREIGN[sample_of(data)], *FURTHER_FOREIGN)]
        header("Model", "Accuracy", "NLL", "ECE", *(f"AUROC, {each.name}" for each in sets[1:]), "Mean")
        for model in (load_model(name, "cpu") for name in shipped_lenets(data)):
            accuracy, nll, ece = quality_of(model, sets[0])
            part = "total" if model.members == 1 else "epistemic"
            clean, *foreign = (getattr(decompose(model.predict(each.images)), part) for each in sets)
            aurocs = [metrics.auroc(clean, each) for each in foreign]
            figures = (
                f"{accuracy:.2%}",
                f"{nll:.4f}",
                f"{ece:.4f}",
                *(f"{each:.3f}" for each in (*aurocs, fmean(aurocs))),
            )
            row(f"`{model.name}`", *figures)


if __name__ == "__main__":
    main()
