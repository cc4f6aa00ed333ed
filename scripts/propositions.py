"""The propositions in Ma's report, as numbers: python -m scripts.propositions"""

import torch
import torch.nn.functional as F
from torch import Tensor

from benchmarks.timing import header, row
from core import epistemic_score, load_dataset, load_model, shift
from core.backbones.lenet import stacked as lenet
from core.backbones.lenet.model import BayesianLeNet
from core.runtime.seeds import stream
from core.scores.perturbation import mean_kl
from core.training.recipe import Recipe
from core.training.splits import split


def distance_from_gaussian(count: int) -> float:
    """3.1 and 3.2: the total variation between the exact posterior and the Gaussian around its mode.

    The problem is logistic regression with one weight and a N(0, 3²) prior, worked out on a grid.
    """
    generator = stream(0, "logistic regression")
    x, chances = torch.randn(10_000, generator=generator).double(), torch.rand(10_000, generator=generator)
    signed = (x * (2 * (chances < (1.5 * x).sigmoid()) - 1))[:count]
    weights = 1.5 + torch.linspace(-30, 30, 1501, dtype=torch.float64) / count**0.5
    exact = (F.logsigmoid(weights[:, None] * signed).sum(1) - weights.square() / 18).softmax(0)
    mode = weights[exact.argmax()]
    curvature = (signed.square() * (mode * signed).sigmoid() * (-mode * signed).sigmoid()).sum() + 1 / 9
    return float((exact - (-curvature * (weights - mode).square() / 2).softmax(0)).abs().sum() / 2)


def input_against_weights() -> tuple[float, float]:
    """3.3: on a dense first layer, Δx acts as ΔW = WΔx xᵀ/‖x‖².

    It gives how far the logits move, and how far the two ways of moving them differ.
    """
    generator = stream(0, "dense network")
    first, second, change = (torch.randn(shape, generator=generator).double() for shape in ((50, 1024), (10, 50), 1024))
    x, change = load_dataset("mnist-sample").images[0].flatten().double(), 0.05 * change
    changed = first + (first @ change).outer(x) / x.square().sum()
    clean, by_input, by_weights = (second @ (w @ v).relu() for w, v in ((first, x), (first, x + change), (changed, x)))
    return float((by_input - clean).abs().max()), float((by_input - by_weights).abs().max())


def gradient_sizes(model: BayesianLeNet, images: Tensor) -> dict[str, float]:
    """3.4: the median ExGrad on the images, near them and far from them."""
    sets = {f"σ = {sigma}": shift(images, "gaussian", sigma) for sigma in (0, 0.02, 0.5)}
    sets["letters"] = load_dataset("letters-sample").images[: len(images)]
    return {name: float(epistemic_score(model, each, "exgrad").median()) for name, each in sets.items()}


def share_of_bound(model: BayesianLeNet, images: Tensor, sigma: float) -> Tensor:
    """3.5: for each image, E KL(p‖p under θ + σε) over its bound ExGrad·E‖σε‖."""
    mean, architecture = model.posterior.mean.double(), model.posterior.architecture
    changes = sigma * torch.randn(20, len(mean), generator=stream(0, "weights")).double()
    standardised = model.standardise(images).double()
    clean, moved = (lenet.logits(standardised, architecture.unflatten(each)) for each in (mean[None], mean + changes))
    divergence = torch.stack([mean_kl(clean.transpose(0, 1), each) for each in moved]).mean(0)
    return divergence / (epistemic_score(model, images, "exgrad") * changes.norm(dim=1).mean())


def main() -> None:
    model = load_model("mnist-point", "cpu")
    training = split("mnist", Recipe(**model.card.lineage.recipe)).training.take(list(range(500))).images
    header("Proposition", "Check", "Result")
    distances = ", ".join(f"{distance_from_gaussian(10**power):.3f}" for power in range(1, 5))
    row("3.1, 3.2", "total variation from the Gaussian, for 10, 100, 1,000 and 10,000 points", distances)
    row(
        "3.3",
        "largest change of a logit; largest difference between the two ways",
        "{:.3g}; {:.1g}".format(*input_against_weights()),
    )
    sizes = gradient_sizes(model, training)
    row(
        "3.4",
        f"median ExGrad on training images with noise of {', '.join(sizes)}",
        ", ".join(f"{size:.2g}" for size in sizes.values()),
    )
    shares = ", ".join(f"{share_of_bound(model, training, sigma).max():.1g}" for sigma in (1e-4, 1e-3, 1e-2, 1e-1))
    row("3.5", "largest share of the bound, for σ = 0.0001, 0.001, 0.01 and 0.1", shares)


if __name__ == "__main__":
    main()
