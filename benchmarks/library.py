"""Prediction and LRP against bayesian-torch and Zennit: python -m benchmarks.library [MODEL] [DEVICE]"""

import sys
from collections.abc import Callable
from functools import partial
from itertools import count

import torch

from core import explain, load_dataset, load_model
from core.backbones.lenet.model import BayesianLeNet
from core.data.pixels import match_channels
from core.runtime.devices import device_name, full_precision

from .peers import bayesian_torch_lenet, bayesian_torch_predict, plain_lenet, zennit_composite, zennit_relevance
from .timing import header, in_turn, ms, ratio, row, seconds

DRAWS = 15
BATCHES = (125, 250, 500, 1000)
PART = 25  # The peer's loop over single images is timed on this many and scaled up.


def against_peers(model: BayesianLeNet, images: torch.Tensor) -> float:
    """Print the table, and give our seconds for 1,000 images under fixed sampling."""
    network, standardised = bayesian_torch_lenet(model), model.standardise(images)
    plain = [plain_lenet(model.weights(DRAWS), draw) for draw in range(DRAWS)]
    for each in plain:
        zennit_composite(model, "composite").register(each)  # type: ignore[attr-defined]

    def clock(work: Callable[..., object], *arguments: object, scale: float = 1) -> Callable[[], float]:
        return lambda: scale * seconds(partial(work, *arguments), 0.2, 2)

    def peer(count: int, batch: int, scale: float = 1) -> Callable[[], float]:
        return clock(bayesian_torch_predict, network, standardised[:count], DRAWS, batch, scale=scale)

    one, seeds, best = images[0], count(1), min(BATCHES, key=lambda batch: peer(1000, batch)())
    zennit = clock(lambda: [zennit_relevance(each, standardised[:1], len(model.classes)) for each in plain])
    header("Work", "Peer", "Doubtscope", "Faster by")
    times = {}
    for work, their_clock, our_clock, target in (
        ("One image", peer(1, 1), clock(model.predict, one), 50),
        ("One image, a new seed each time", peer(1, 1), clock(lambda: model.predict(one, seed=next(seeds))), None),
        ("1,000 images, fixed", peer(1000, best), clock(model.predict, images), 5),
        (
            "1,000 images, own draws for each",
            peer(PART, 1, 1000 / PART),
            clock(model.predict, images, DRAWS, "random"),
            50,
        ),
        ("LRP, 15 draws × 10 classes", zennit, clock(explain, model, one), 30),
    ):
        with full_precision(model.device):
            theirs, ours = times[work] = in_turn(their_clock, our_clock)
        row(work, ms(theirs), ms(ours), ratio(theirs / ours, target) if target else f"{theirs / ours:.1f}×")
    return times["1,000 images, fixed"][1]


def against_matmul(model: BayesianLeNet, fixed: float) -> None:
    """Print the arithmetic rate of 1,000 images in `fixed` seconds, as a share of a large matrix product's."""
    positions = (28 * 28, 10 * 10, 1, 1, 1)
    flops = 2 * 1000 * DRAWS * sum(map(int.__mul__, positions, model.posterior.architecture.sizes[::2]))
    side = 2048 if model.device.type == "cpu" else 8192
    square = torch.randn(side, side, device=model.device)
    products = [lambda: square @ square]
    if square.is_cpu and torch.backends.mkldnn.is_available():  # On some processors oneDNN is far ahead of the BLAS.
        blocked = square.to_mkldnn()
        products.append(lambda: torch.nn.functional.linear(blocked, blocked))
    peak = 2 * side**3 / min(map(seconds, products))
    print(f"\nFixed sampling: {flops / fixed / 1e9:,.0f} GFLOP/s, {flops / fixed / peak:.0%} of a matrix product's.")


def main(name: str = "mnist-variational", device: str = "auto") -> None:
    model = load_model(name, device)
    images = match_channels(load_dataset("mnist-sample").images, model.input_shape[0]).to(model.device)
    print(f"{name} on {device_name(model.device)}, torch {torch.__version__}, {torch.get_num_threads()} threads")
    against_matmul(model, against_peers(model, images))


if __name__ == "__main__":
    main(*sys.argv[1:])
