"""Prediction and LRP against bayesian-torch and Zennit: python -m benchmarks.library [MODEL] [DEVICE]"""

import sys
from functools import partial
from itertools import count

import torch

from core import explain, load_dataset, load_model
from core.data.pixels import match_channels
from core.devices import device_name, full_precision
from core.model import BayesianLeNet

from .peers import bayesian_torch_lenet, bayesian_torch_predict, plain_lenet, zennit_composite, zennit_relevance
from .timing import header, ms, ratio, row, seconds

DRAWS = 15
BATCHES = (125, 250, 500, 1000)
PART = 25  # The peer's loop over single images is timed on this many and scaled up.


def against_peers(model: BayesianLeNet, images: torch.Tensor) -> float:
    network, standardised = bayesian_torch_lenet(model), model.standardise(images)
    plain = [plain_lenet(model.weights(DRAWS), draw) for draw in range(DRAWS)]
    for each in plain:
        zennit_composite(model, "composite").register(each)  # type: ignore[attr-defined]

    def peer(count: int, batch: int) -> float:
        return seconds(partial(bayesian_torch_predict, network, standardised[:count], DRAWS, batch))

    def zennit() -> float:
        return seconds(lambda: [zennit_relevance(each, standardised[:1], len(model.classes)) for each in plain])

    one, seeds = images[0], count(1)
    with full_precision(model.device):
        single, batched, own, lrp = peer(1, 1), min(peer(1000, size) for size in BATCHES), peer(PART, 1), zennit()
    fixed = seconds(lambda: model.predict(images))
    header("Work", "Peer", "Doubtscope", "Faster by")
    for work, theirs, ours, target in (
        ("One image", single, seconds(lambda: model.predict(one)), 50),
        ("One image, a new seed each time", single, seconds(lambda: model.predict(one, seed=next(seeds))), None),
        ("1,000 images, fixed", batched, fixed, 5),
        (
            "1,000 images, own draws for each",
            own * 1000 / PART,
            seconds(lambda: model.predict(images, sampling="random")),
            50,
        ),
        ("LRP, 15 draws × 10 classes", lrp, seconds(lambda: explain(model, one)), 30),
    ):
        row(work, ms(theirs), ms(ours), ratio(theirs / ours, target) if target else f"{theirs / ours:.1f}×")
    return fixed


def against_matmul(model: BayesianLeNet, fixed: float) -> None:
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
