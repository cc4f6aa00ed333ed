"""The time and memory of methods on frozen features: python -m benchmarks.frozen PHOTOS [predict] [fit] [laplace]

benchmarks/foreign_tasks.py says what the folder PHOTOS holds. Each command runs in a process of its own, from an empty
store of features, and its time includes starting Python. The larger set is five crops of each of 2,000 flowers.
"""

import os
import subprocess
import sys
import time
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from PIL import Image

from core import load_model
from core.backbones.hub.pretrained import open_pretrained
from core.runtime.folders import ROOT

from .timing import header, in_turn, ms, row, seconds

BACKBONE = "facebook/dinov2-small"


def command(scratch: Path, *words: object) -> tuple[float, float]:
    """A command's seconds, and its peak memory in GB."""
    began, environment = time.perf_counter(), os.environ | {"DOUBTSCOPE_DATA": str(scratch)}
    with subprocess.Popen([sys.executable, "-m", "core", *map(str, words)], cwd=ROOT, env=environment) as process:
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = status
    if status:
        sys.exit("The command failed.")
    return time.perf_counter() - began, usage.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e9 / 1024)


def write_crops(files: list[Path], crops: int, folder: Path) -> None:
    for file in files:
        (folder / file.parent.name).mkdir(parents=True, exist_ok=True)
        picture = Image.open(file).convert("RGB")
        for number in range(crops):
            box = 4 * number, 4 * number, picture.width, picture.height
            picture.crop(box).save(folder / file.parent.name / f"{number}-{file.stem}.jpg", quality=95)


@torch.no_grad()
def predict(photos: Path, scratch: Path) -> None:
    model, network = load_model("cifar10-familiarity"), open_pretrained(BACKBONE)
    header("Images", "The backbone alone", "A prediction with 15 draws", "Passes (target 1.1)")
    for count in (1, 32):
        small, large = (torch.rand(count, 3, side, side, device=model.device) for side in (32, 140))
        works = partial(network.features, large), partial(model.predict, small)
        plain, ours = in_turn(*(partial(seconds, work, 1) for work in works))
        row(count, ms(plain), ms(ours), f"{ours / plain:.2f}")


def fit(photos: Path, scratch: Path) -> None:
    files, rows = sorted((photos / "flowers/train").glob("*/*.jpg")), []
    for name, some, crops, methods in (("1,000", files[::2], 1, ["laplace"]), ("10,000", files, 5, [])):
        write_crops(some, crops, folder := scratch / name / "photos")
        for method in ("familiarity", *methods):
            options = "--data", folder, "--backbone", BACKBONE, "--method", method
            took, memory = command(folder.parent, "train", *options, "--out", folder.parent / f"{method}.safetensors")
            rows.append((name, method, f"{took:.0f} s", f"{memory:.2f} GB"))
    header("Photos", "Method, each after the last", "Time (target 300 s, and 11 times that)", "Memory (target 2 GB)")
    for cells in rows:
        row(*cells)


def laplace(photos: Path, scratch: Path) -> None:
    write_crops(sorted((photos / "imagenette").glob("*/*"))[::5], 1, folder := scratch / "imagenette")
    options = "--start", "microsoft/resnet-50", "--method", "laplace", "--out", scratch / "laplace.safetensors"
    took, memory = command(scratch, "train", "--data", folder, *options)
    header("Laplace on ResNet-50", "Time", "Memory (target 4 GB)")
    row("1,000 classes, 300 photos", f"{took:.0f} s", f"{memory:.2f} GB")


if __name__ == "__main__":
    parts = {"predict": predict, "fit": fit, "laplace": laplace}
    with TemporaryDirectory() as temporary:
        for part in sys.argv[2:] or parts:
            parts[part](Path(sys.argv[1]).resolve(), Path(temporary))
