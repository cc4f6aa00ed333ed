"""The shipped models' figures on the full test sets: python -m scripts.measure_models"""

from benchmarks.timing import header, row
from core import decompose, load_dataset, load_model, metrics
from core.folders import SHIPPED_MODELS
from core.training import score


def main() -> None:
    foreign = load_dataset("notmnist").images
    header("Model", "Training images", "Accuracy", "NLL", "ECE", "Epistemic AUROC, notMNIST")
    for path in sorted(SHIPPED_MODELS.iterdir()):
        model = load_model(path, "cpu")
        test = load_dataset(model.card["data"])
        accuracy, nll, ece = score(model, test).values()
        auroc = metrics.auroc(*(decompose(model.predict(images)).epistemic for images in (test.images, foreign)))
        images = model.card["recipe"]["images"]
        row(f"`{model.name}`", f"{images:,}", f"{accuracy:.2%}", f"{nll:.4f}", f"{ece:.4f}", f"{auroc:.3f}")


if __name__ == "__main__":
    main()
