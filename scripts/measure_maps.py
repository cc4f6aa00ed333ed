"""The blur test, the patch test and the sanity check of every map: python -m scripts.measure_maps

It writes assets/faithfulness.json. `validation [METHOD…]` after the command gives only the blur test on validation
images, for tuning, and writes nothing.
"""

import json
import sys
from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor

from benchmarks.timing import header, row
from core import decompose, load_dataset, load_model
from core.attribution import HEATMAPS
from core.attribution.faithfulness import BASELINES, RESULTS, SHARES, blur_test, simple_baselines
from core.attribution.maps import uncertainty_maps
from core.backbones.lenet.model import BayesianLeNet
from core.measures.uncertainty import PARTS
from core.methods.variational import Gaussian
from core.runtime.seeds import stream
from core.study.verdicts import spearman
from core.training.recipe import Recipe
from core.training.splits import split

from .patch_test import paste_patches, patch_test

IMAGES, PATCHED, SANITY = 200, 2000, 30
DRAWS, SEED, MEASURE = 15, 0, "entropy"

Interval = list[float]


def all_maps(model: BayesianLeNet, images: Tensor, chosen: Tensor, methods: Sequence[str]) -> dict[int, Tensor]:
    """For each chosen image, the three parts' maps by every method and by the two simple baselines: [M,3,H,W]."""
    return {
        index: torch.stack(
            [uncertainty_maps(model, images[index], DRAWS, SEED, method, MEASURE).cpu() for method in methods]
            + [each.expand(3, -1, -1) for each in simple_baselines(images[index], index).values()]
        )
        for index in chosen.unique().tolist()
    }


def parts(model: BayesianLeNet, images: Tensor) -> Tensor:
    """The aleatoric, epistemic and total uncertainty of each image, [3,N]."""
    return torch.stack(decompose(model.predict(images, DRAWS, seed=SEED), MEASURE)).cpu()


def intervals(values: Tensor, median: bool) -> list[Interval]:
    """For each column of [N,M], its median or mean with a 95% bootstrap interval."""
    picks = torch.randint(len(values), (1000, len(values)), generator=stream(SEED, "bootstrap"))
    samples = torch.cat([values[None], values[picks]]).double()
    centres = samples.quantile(0.5, dim=1) if median else samples.mean(1)
    bounds = centres[1:].quantile(centres.new_tensor([0.025, 0.975]), dim=0)
    return torch.cat([centres[:1], bounds]).T.round(decimals=3).tolist()


def blur_scores(model: BayesianLeNet, images: Tensor, methods: Sequence[str]) -> dict[str, dict[str, list[Interval]]]:
    """The blur test of each part, on the images where that part is highest."""
    chosen = parts(model, images).topk(IMAGES).indices
    maps, scores = all_maps(model, images, chosen, methods), {}
    for place, (part, indices) in enumerate(zip(PARTS, chosen.tolist(), strict=True)):
        drops = torch.stack(
            [blur_test(model, images[i], maps[i][:, place], part, DRAWS, SEED, MEASURE) for i in indices]
        )
        steps = {f"blur {share:.0%}": int((SHARES - share).abs().argmin()) for share in (0.02, 0.05)}
        scores[part] = {name: intervals(drops[..., step], median=True) for name, step in steps.items()}
    return scores


def patch_scores(model: BayesianLeNet, images: Tensor, methods: Sequence[str]) -> dict[str, list[Interval]]:
    """The patch test of each part, on the images where the patch raised it most, and so is known to be the cause."""
    patched, corners = paste_patches(images, SEED)
    chosen = (parts(model, patched) - parts(model, images)).topk(IMAGES).indices
    maps = all_maps(model, patched, chosen, methods)
    return {
        part: intervals(torch.stack([patch_test(maps[i][:, place], corners[i]) for i in indices]), median=False)
        for place, (part, indices) in enumerate(zip(PARTS, chosen.tolist(), strict=True))
    }


def randomised(model: BayesianLeNet) -> BayesianLeNet:
    """The model with its means shuffled within each tensor of weights or biases, so that it has learnt nothing."""
    posterior, generator = model.posterior, stream(SEED, "shuffled weights")
    assert isinstance(posterior, Gaussian)
    tensors = posterior.mean.split(posterior.architecture.sizes)
    mean = torch.cat([each[torch.randperm(len(each), generator=generator)] for each in tensors])
    return replace(model, posterior=replace(posterior, mean=mean))


def sanity(model: BayesianLeNet, images: Tensor, methods: Sequence[str]) -> list[float]:
    """The rank correlation of each total map with the randomised network's, as a mean over images."""
    chosen = parts(model, images)[2].topk(SANITY).indices
    maps = [torch.stack(list(all_maps(each, images, chosen, methods).values())) for each in (model, randomised(model))]
    return spearman(*(each[:, :, 2].flatten(2).movedim(2, 0) for each in maps)).nanmean(0).round(decimals=2).tolist()


def main(images: str = "test", *only: str) -> None:
    methods = list(dict.fromkeys([*(only or HEATMAPS), "gradient"]))
    names, results = [*methods, "random", "brightness"], {}
    for data in ("mnist", "cifar10"):
        model = load_model(f"{data}-variational", "cpu")
        if images == "validation":
            scores = blur_scores(model, split(data, Recipe(**model.card.lineage.recipe)).validation.images, methods)
            for part in PARTS:
                print(data, part, {name: score[0] for name, score in zip(names, scores[part]["blur 5%"], strict=True)})
            continue
        test = load_dataset(data).images
        scores, alike = blur_scores(model, test, methods), sanity(model, test, methods)
        for part, patch in patch_scores(model, test[:PATCHED], methods).items():
            scores[part]["patch"] = patch
        results[data] = {
            part: {name: {test: values[place] for test, values in tests.items()} for place, name in enumerate(names)}
            for part, tests in scores.items()
        }
        columns = [("total", "blur 2%"), *((part, "blur 5%") for part in PARTS), ("total", "patch")]
        header(data, *(f"{test}, {part}" for part, test in columns), "Like a random network's")
        for place, name in enumerate(names):
            cells = ("{:.2f} [{:.2f}, {:.2f}]".format(*scores[part][test][place]) for part, test in columns)
            title = f"`{name}` (baseline)" if name in BASELINES else f"`{name}`"
            row(title, *cells, f"{alike[place]:.2f}")
    if results:
        RESULTS.write_text(json.dumps(results) + "\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
