"""What eight methods on one backbone cost, next to one: python -m benchmarks.compare [IMAGES] [SIZE]

The methods are heads on a ResNet-18 from the hub, fitted on Fashion-MNIST's embedded sample. Each comparison is a quick
one in an empty folder, and its time includes reading the images, the statistics, the figures and the report.
"""

import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from core import compare, load_dataset, quiet, train
from core.model import Model

from .timing import header, row

BACKBONE, TARGET = "timm/resnet18.a1_in1k", 1.3
METHODS = ("laplace", "point", "last-layer", "ensemble")
TRAINING_IMAGES = 200


def clocked(methods: dict[str, Model], data: object, images: int) -> tuple[float, float]:
    """The seconds on the clock, and those of the processor."""
    with TemporaryDirectory() as folder:
        began = time.perf_counter(), time.process_time()
        result = compare(methods, data, Path(folder), foreign="mnist-sample", quick=True, images=images)
        if result.failures:
            sys.exit(" ".join(result.failures.values()))
        return time.perf_counter() - began[0], time.process_time() - began[1]


def main(images: int = 500, size: int = 224) -> None:
    sample, parts = load_dataset("fashion-mnist-sample"), (slice(TRAINING_IMAGES), slice(TRAINING_IMAGES, None))
    training, data = ((sample.images[part], sample.labels[part]) for part in parts)
    with quiet():
        methods = {
            f"{method} {seed}": train(training, method, backbone=BACKBONE, size=size, seed=seed)
            for method in METHODS
            for seed in range(2)
        }
        first = dict([next(iter(methods.items()))])
        clocked(first, data, 2)  # This loads the libraries that draw.
        one, eight = clocked(first, data, images), clocked(methods, data, images)
    header(f"{images} images at {size} pixels", "One method", "Eight methods", f"Ratio (target {TARGET})")
    for clock, alone, together in zip(("Clock", "Processor"), one, eight, strict=True):
        row(clock, f"{alone:.1f} s", f"{together:.1f} s", f"{together / alone:.2f}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
