"""The thesis's grid against a bayesian-torch loop: python -m benchmarks.study [MODEL] [DEVICE]

It needs the full data sets. Our time is a whole study: reading the data, shifts, all three
measures, storing every condition, and the verdicts. The peer's is its predictions alone.
"""

import resource
import sys
import time
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from core import load_dataset, load_model
from core.backbones.lenet.model import BayesianLeNet
from core.runtime.devices import device_name, full_precision
from core.study.plan import THESIS_SHIFTS
from core.study.planning import make_plan
from core.study.run import run_study

from .library import BATCHES, DRAWS, PART
from .peers import bayesian_torch_lenet, bayesian_torch_predict
from .timing import header, ratio, row, seconds


def timed_study(model: BayesianLeNet, images: int) -> tuple[float, int]:
    with TemporaryDirectory() as folder:
        began = time.perf_counter()
        plan = make_plan(model, model.card.lineage.data, images=images, shifts=THESIS_SHIFTS)
        run_study(model, plan, Path(folder))
        return time.perf_counter() - began, len(plan.conditions)


def peak_gigabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e9 if sys.platform == "darwin" else 1e9 / 1024)


def main(name: str = "mnist-thesis", device: str = "auto") -> None:
    model = load_model(name, device)
    timed_study(model, 16)  # Loads the kernels.
    ours, conditions = timed_study(model, 1000)
    memory = peak_gigabytes()
    tenfold, _ = timed_study(model, 10_000)
    tenfold_memory = peak_gigabytes()

    images = model.standardise(load_dataset(model.card.lineage.data).images[:1000])
    predict = partial(bayesian_torch_predict, bayesian_torch_lenet(model))
    with full_precision(model.device):
        fixed = min(seconds(partial(predict, images, DRAWS, batch)) for batch in BATCHES)
        random = seconds(partial(predict, images[:PART], DRAWS, 1)) * 1000 / PART
    peer = conditions / 2 * (fixed + random)

    print(f"{name} on {device_name(model.device)}, {conditions} conditions")
    header("Images", "Doubtscope", "Peak memory", "Against")
    took = f"{ours:.1f} s (target 2 on an H100)" if model.device.type == "cuda" else f"{ours:.1f} s"
    row("1,000", took, f"{memory:.2f} GB (target 1.5)", f"the peer's {peer:,.0f} s: {ratio(peer / ours, 25)}")
    row(
        "10,000",
        f"{tenfold:.1f} s",
        f"{tenfold_memory:.2f} GB",
        f"{tenfold / ours:.1f}× the time of 1,000 (target 11×)",
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
