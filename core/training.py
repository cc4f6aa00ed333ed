"""Training the Bayesian LeNet on the tempered ELBO: mean NLL + β·KL(q‖prior)/n."""

import math
import warnings
from collections.abc import Callable, Iterator
from dataclasses import asdict, replace
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from . import metrics
from .data.catalogue import sample_of
from .data.datasets import Dataset, load_dataset
from .devices import device_name, pick_device
from .errors import DoubtscopeError
from .lenet import SIDE, Architecture
from .model import BayesianLeNet
from .posteriors.variational import Gaussian
from .recipes import Recipe
from .seeds import stream
from .uncertainty import MEASURES, decompose

Progress = Callable[[BayesianLeNet, dict[str, float]], None]


def split(data: str, recipe: Recipe) -> tuple[Dataset, Dataset]:
    """Training and validation images. Neither has an image of the embedded sample, which the app shows."""
    full = load_dataset(data, "train")
    embedded = {image.tobytes() for image in load_dataset(sample_of(data)).pixels}
    order = [index for index in full.shuffled_order(0).tolist() if full.pixels[index].tobytes() not in embedded]
    return full.take(order[recipe.validation :][: recipe.images]), full.take(order[: recipe.validation])


def train(data: str, recipe: Recipe, device: str = "auto", on_epoch: Progress | None = None) -> BayesianLeNet:
    """Fit a model. `on_epoch` gets the model so far and that epoch's figures."""
    target = pick_device(device)
    training, validation = split(data, recipe)
    images = training.images.to(target)
    pixel_std, pixel_mean = (moment[0] for moment in torch.std_mean(images, dim=(0, 2, 3), keepdim=True))
    architecture = Architecture(images.shape[1], len(training.classes))
    history = []
    for posterior, figures in fit(architecture, (images - pixel_mean) / pixel_std, training.labels.to(target), recipe):
        model = BayesianLeNet(f"{data}-{recipe.method}", training.classes, posterior, pixel_mean, pixel_std)
        history.append(figures | {f"validation_{name}": value for name, value in score(model, validation).items()})
        if on_epoch:
            on_epoch(model, history[-1])
    card = {
        "data": data,
        "recipe": asdict(recipe) | {"images": len(training)},
        "trained_on": device_name(target),
        "history": history,
        "figures": {"validation": score(model, validation), "test": score(model, load_dataset(data))},
        "percentiles": percentiles(model, validation),
    }
    return replace(model, card=card)


def fit(
    architecture: Architecture, images: Tensor, labels: Tensor, recipe: Recipe
) -> Iterator[tuple[Gaussian, dict[str, float]]]:
    """Adam with a one-cycle rate on standardised images; gives the posterior after each epoch."""
    device, count = images.device, len(images)
    size = min(recipe.batch_size, count)
    steps = count // size  # Whole batches only, so that every step has the same shapes.
    generator = stream(recipe.seed, "training", device=device)
    mean = initial_mean(architecture, stream(recipe.seed, "initial weights")).to(device).requires_grad_()
    rho = torch.full_like(mean, recipe.initial_rho, requires_grad=True)
    optimiser = torch.optim.Adam([mean, rho], fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, recipe.learning_rate, total_steps=recipe.epochs * steps)
    filters, outputs = Gaussian(architecture, mean, rho).noise_sizes

    def randomness() -> list[Tensor]:
        normals = [torch.randn(shape, generator=generator, device=device) for shape in ((1, filters), (size, outputs))]
        return [torch.rand(size, 2, 4, generator=generator, device=device), *normals]

    def loss_and_accuracy(mean: Tensor, rho: Tensor, batch: Tensor, jitter: Tensor, *normals: Tensor) -> Tensor:
        posterior = Gaussian(architecture, mean, F.softplus(rho))
        logits = posterior.logits(augment(images[batch], recipe, jitter), *normals)
        loss = elbo_loss(logits, labels[batch], posterior, recipe, count)
        return torch.stack([loss, (logits.argmax(1) == labels[batch]).float().mean()])

    step: Any = loss_and_accuracy
    if device.type == "cuda":  # So small a network waits on kernel launches unless they are replayed as a graph.
        parameters = [parameter.detach().requires_grad_() for parameter in (mean, rho)]
        with warnings.catch_warnings():  # The capture warms up on another stream, and then warns about that.
            warnings.filterwarnings("ignore", "The AccumulateGrad node's stream")
            step = torch.cuda.make_graphed_callables(step, (*parameters, torch.arange(size).to(device), *randomness()))

    for epoch in range(1, recipe.epochs + 1):
        sums = torch.zeros(2, device=device)
        for batch in torch.randperm(count, generator=generator, device=device).split(size)[:steps]:
            figures = step(mean, rho, batch, *randomness())
            optimiser.zero_grad()
            figures[0].backward()
            optimiser.step()
            schedule.step()
            sums += figures.detach()
        loss, accuracy = (sums / steps).tolist()
        if not math.isfinite(loss):
            raise DoubtscopeError(f"Training diverged in epoch {epoch}. Try a lower learning rate.")
        posterior = Gaussian(architecture, mean.detach().clone(), F.softplus(rho.detach()))
        yield posterior, {"epoch": epoch, "loss": loss, "accuracy": accuracy, "sigma": float(posterior.std.mean())}


def elbo_loss(logits: Tensor, labels: Tensor, posterior: Gaussian, recipe: Recipe, count: int) -> Tensor:
    """The loss per example, for a training set of `count` images."""
    return F.cross_entropy(logits, labels) + recipe.beta / count * posterior.kl(recipe.prior_std)


def initial_mean(architecture: Architecture, generator: torch.Generator) -> Tensor:
    """Weights of variance 1/fan-in, and no biases."""
    mean = torch.zeros(1, sum(architecture.sizes))
    for layer in architecture.unflatten(mean):
        layer.weight.normal_(0, layer.weight[0, 0].numel() ** -0.5, generator=generator)
    return mean[0]


def augment(images: Tensor, recipe: Recipe, uniforms: Tensor) -> Tensor:
    """An affine map for each image, from uniforms [N,2,4]. Translations are whole pixels, which blur nothing."""
    if not (recipe.translate or recipe.warp or recipe.mirror):
        return images
    jitter = uniforms * 2 - 1
    linear = torch.eye(2, device=images.device) + recipe.warp * jitter[..., :2]
    if recipe.mirror:
        linear[:, 0] *= 1 - 2 * (jitter[:, :1, 3] < 0)
    offset = (jitter[..., 2:3] * (recipe.translate + 0.5)).round() * (2 / SIDE)
    grid = F.affine_grid(torch.cat([linear, offset], dim=2), list(images.shape), align_corners=False)
    return F.grid_sample(images, grid, padding_mode="border", align_corners=False)


def score(model: BayesianLeNet, data: Dataset) -> dict[str, float]:
    """Figures under the default draws."""
    probs = model.predict(data.images).mean(0).cpu()
    right = metrics.correct(probs, data.labels)
    return {
        "accuracy": float(right.mean()),
        "nll": float(metrics.nll(probs, data.labels).mean()),
        "ece": metrics.ece(probs.amax(1), right),
    }


def percentiles(model: BayesianLeNet, data: Dataset) -> dict[str, Any]:
    """Percentiles 0 to 100 of each part. Random sampling makes them typical of any seed's 15 draws."""
    probs = model.predict(data.images, sampling="random").cpu()
    levels = torch.linspace(0, 1, 101, dtype=torch.float64)
    return {
        measure: {
            part: values.quantile(levels).tolist() for part, values in decompose(probs, measure)._asdict().items()
        }
        for measure in MEASURES
    }
