"""Every feature through the API and the command: python -m benchmarks.wide [features] [audit] [cluster]

`audit` needs timm and ResNet-18's weights. It and `cluster` need the full data sets.
"""

import io
import subprocess
import sys
import time
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from PIL import Image

from core import epistemic_score, explain, load_dataset, load_image, load_model
from core.attribution import HEATMAPS
from core.figures.tiles import to_picture
from core.runtime.folders import ROOT
from core.scores import SCORES

from .peers import autograd_norms, plain_lenet
from .shipped import shipped_names
from .timing import header, ms, ratio, row, seconds

PHOTO = ROOT / "tests/uploads/six-photo.jpg"
BRIEF = 0.1


def command(*arguments: object) -> float:
    """Run `doubtscope` with these arguments, and give the seconds that it took."""
    began = time.perf_counter()
    subprocess.run([sys.executable, "-m", "core", *map(str, arguments)], check=True, capture_output=True)
    return time.perf_counter() - began


def large_photo() -> bytes:
    """A JPEG file of 48 megapixels that shows a handwritten digit."""
    Image.open(PHOTO).convert("RGB").resize((8000, 6000)).save(file := io.BytesIO(), "JPEG", quality=90)
    return file.getvalue()


def features() -> None:
    """Time every model, heatmap and score at several sizes, and then whole commands."""
    digits, sizes = load_dataset("mnist-sample").images, ((1, 2), (1, 500), (37, 100), (10_000, 15))
    header("Fixed / random", *(f"{count:,} × T = {draws}" for count, draws in sizes))
    for name in (*(each for each in shipped_names("mnist") if each != "mnist-thesis"), "cifar10-variational"):
        predict, images = load_model(name).predict, digits.repeat(10, 1, 1, 1)
        cells = [
            [
                seconds(partial(predict, images[:count], draws, kind), BRIEF, 2 if count > 999 else 4)
                for kind in ("fixed", "random")
            ]
            for count, draws in sizes
        ]
        row(f"`{name}`", *(" / ".join(map(ms, pair)) for pair in cells))

    models = [load_model(f"{data}-variational") for data in ("mnist", "cifar10")]
    header("`explain`, with LRP's evidence", "T = 2", "T = 15", "T = 500", "CIFAR-10, T = 15")
    for method in HEATMAPS:
        cases = [(models[0], 2), (models[0], 15), (models[0], 500), (models[1], 15)]
        row(
            f"`{method}`",
            *(
                ms(seconds(partial(explain, model, digits[3], draws, method=method), BRIEF, 2))
                for model, draws in cases
            ),
        )

    point = load_model("mnist-point")
    plain, images = plain_lenet(point.weights()), digits[:200]
    loop = seconds(lambda: [autograd_norms(plain, image[None]) for image in point.standardise(images)])
    header("`epistemic_score`", "One image", "200 images", f"Against an autograd loop's {ms(loop)}")
    for method in SCORES:
        one, many = (seconds(partial(epistemic_score, point, each, method), 0.3) for each in (images[0], images))
        row(f"`{method}`", ms(one), ms(many), ratio(loop / many, 10) if method == "exgrad" else "")

    with TemporaryDirectory() as folder:
        (large := Path(folder, "large.jpg")).write_bytes(large_photo())
        header("Work", "Time")
        row("`load_image`, a small photo", ms(seconds(partial(load_image, PHOTO, models[0]), BRIEF)))
        row("`load_image`, 48 megapixels", ms(seconds(partial(load_image, large, models[0]), BRIEF)))
        commands: dict[str, list[object]] = {
            "--help": ["--help"],
            "predict`, one picture`": ["predict", PHOTO],
            "predict`, 48 megapixels`": ["predict", large],
            "predict`, 200 pictures`": ["predict", *[PHOTO] * 200],
            "explain --method all": ["explain", PHOTO, "--method", "all", "--out", Path(folder, "sheet.png")],
            "study --quick": ["study", "--quick", "--out", Path(folder, "study")],
            "train --data mnist-sample": ["train", "--data", "mnist-sample", "--out", Path(folder, "model")],
        }
        for title, arguments in commands.items():
            row(f"`doubtscope {title}`".replace("``", ""), ms(command(*arguments)))


def audit() -> None:
    """Time a quick study of ResNet-18 on enlarged CIFAR-10 images without labels, with MNIST's as foreign ones."""
    with TemporaryDirectory() as folder:
        for name in ("cifar10", "mnist"):
            Path(folder, name).mkdir()
            for number, image in enumerate(load_dataset(name).images[:300]):
                to_picture(image).resize((500, 375)).save(Path(folder, name, f"{number}.jpg"))
        example = (ROOT / "docs/examples/resnet18.py").read_text().replace("doubtscope.core", "core")
        Path(folder, "resnet18.py").write_text(example)
        options = "--data", Path(folder, "cifar10"), "--foreign", Path(folder, "mnist"), "--out", Path(folder, "audit")
        took = command("study", "--model", Path(folder, "resnet18.py"), *options, "--quick")
    print(f"\nResNet-18 with --quick on {torch.get_num_threads()} threads: {took:.0f} s (target 300).")


def cluster() -> None:
    """Time one study in a single process, and again with a worker for each core."""
    with TemporaryDirectory() as folder:
        study = partial(command, "study", "--model", "mnist-thesis", "--images", 2000, "--out")
        alone, spread = (
            study(Path(folder, "alone")),
            study(Path(folder, "spread"), "--workers", torch.get_num_threads()),
        )
    print(f"\nOne process: {alone:.0f} s. A worker a core: {spread:.0f} s, {spread / alone - 1:+.0%} (target +10%).")


if __name__ == "__main__":
    parts = {"features": features, "audit": audit, "cluster": cluster}
    for part in sys.argv[1:] or parts:
        parts[part]()
