"""The time and memory that `evaluate` takes for 50,000 images of 1,000 classes: python -m benchmarks.evaluate

It writes 2.4 GB to a temporary folder. Each case runs in a new process. The peak includes the libraries, and every page
of a memory map that was read. It needs Linux or macOS.
"""

import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch

from core import evaluate

from .timing import header, row

IMAGES, CLASSES, PART = 50_000, 1000, 1000
LABELS = torch.arange(IMAGES) % CLASSES
CASES = {  # The number of draws, whether there are foreign images, and whether the arrays stay in their files.
    "One draw, in memory": (1, False, False),
    "The same, and 50,000 foreign images": (1, True, False),
    "Five draws and 50,000 foreign images, from memory maps": (5, True, True),
}


def written(folder: Path, draws: int, is_foreign: bool) -> Path:
    """A file of made-up probabilities. For clean images, about three answers in four are right."""
    path, generator = folder / f"{draws}-{is_foreign}.npy", torch.Generator().manual_seed(int(is_foreign))
    if not path.exists():
        with path.open("wb") as file:
            shape = draws, IMAGES, CLASSES
            np.lib.format.write_array_header_1_0(file, {"descr": "<f4", "fortran_order": False, "shape": shape})
            for labels in LABELS.repeat(draws).split(PART):
                logits = 2 * torch.randn(PART, CLASSES, generator=generator)
                logits[torch.arange(PART), labels] += 0 if is_foreign else 8
                file.write(logits.softmax(1).numpy().tobytes())
    return path


def measure(paths: list[Path], are_mapped: bool) -> list[str]:
    clean, *foreign = arrays = [np.load(path, "r" if are_mapped else None) for path in paths]
    began, cpu_began = time.perf_counter(), time.process_time()
    result = evaluate(clean, LABELS, foreign=foreign[0] if foreign else None)
    took, cpu = time.perf_counter() - began, time.process_time() - cpu_began
    assert result.intervals["low"].notna().all()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    size = sum(each.nbytes for each in arrays)
    return [f"{took:.0f} s", f"{cpu:.0f} s", f"{size / 1e9:.1f} GB", f"{(peak - size) / 1e9:.1f} GB"]


def main() -> None:
    header("Case", "Time", "CPU time", "The arrays", "Peak memory beyond them")
    with TemporaryDirectory() as folder:
        for title, (draws, has_foreign, are_mapped) in CASES.items():
            paths = [written(Path(folder), draws, kind) for kind in ([False, True] if has_foreign else [False])]
            with ProcessPoolExecutor(1, get_context("spawn")) as process:
                row(title, *process.submit(measure, paths, are_mapped).result())


if __name__ == "__main__":
    main()
