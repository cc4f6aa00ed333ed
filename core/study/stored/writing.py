"""Writing a study's images for a pipeline that Doubtscope cannot call.

images/          a file or a folder of pictures for each condition, with the check images among the study's
manifest.json    the list of those, and README.md, which says how to answer
key/             an unfinished study whose records hold each row's index and label; the pipeline never needs it
"""

import json
import math
import re
import shutil
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from ...backbones.fingerprints import digest_of
from ...backbones.module.wrapping import Size, wrap
from ...data.pixels import Shape
from ...model import Model
from ...runtime.errors import DoubtscopeError, check_range
from ...runtime.folders import staged
from ...runtime.progress import Bar
from ...runtime.seeds import stream
from ..batches import fetch, shifted_images
from ..checking import Say
from ..plan import Condition, Plan, Record
from ..run import PREVIEWS, chunks_of
from ..setup import Setup
from ..storage import HEADER, Study, claim, open_study
from .instructions import readme

KEY, IMAGES, ANSWERS, MANIFEST = "key", "images", "answers", "manifest.json"
CHECK_IMAGES = 8
NPY_HEADER_BYTES, DISK_BLOCK_BYTES = 128, 4096
MAX_CLASSES = 100_000
NOTES = {
    "npy": "Another program answered for these images, which it got exactly as a direct run would.",
    "png": "Another program answered for these images, which it got rounded to 8 bits, as PNG files.",
}


def stand_in(size: Size, classes: int | Sequence[str]) -> Model:
    """A model that has only a size and classes, so that the images are prepared just as they are for a function."""
    if size is None or classes is None or isinstance(classes, str):
        raise DoubtscopeError("State the size that your pipeline takes, and its classes as a list or as their number.")
    names = list(classes) if isinstance(classes, Iterable) else None
    count: Any = len(names) if names is not None else classes
    check_range("The number of classes", count, 2, MAX_CLASSES, whole=True)
    return wrap(lambda images: torch.zeros(len(images), count).softmax(1), size, classes=names, name="your pipeline")


def plan_for_others(setup: Setup, form: str, **settings: Any) -> Plan:
    """The plan without the stand-in's traces. Its id tells these images and classes from all others."""
    plan, model = setup.plan(**settings), setup.model
    notes = [NOTES[form], *(note for note in plan.notes if note != model.card.recognised)]
    of_shifts = {name: sketch for name, sketch in plan.answers.items() if name.startswith("shift ")}
    return replace(plan, weights=digest_of((), repr((form, model.classes))), answers=of_shifts, notes=notes)


def file_names(plan: Plan) -> dict[Condition, str]:
    """Each name ends with the start of the plan's id, so an answer for other images has another name."""

    def words(condition: Condition) -> str:
        level = f"-{condition.level:g}" if condition.level else ""
        return re.sub(r"[^a-z0-9-]", "_", f"{condition.shift[:40]}{level}".lower())

    return {each: f"{place:03}-{words(each)}-{plan.id[:6]}" for place, each in enumerate(plan.conditions)}


def write_folder(setup: Setup, plan: Plan, folder: Path, form: str, max_gb: float, say: Say, bar: Bar) -> None:
    """Write what the folder lacks. The manifest comes last, so a folder that has one is whole."""
    shape, names = setup.model.input_shape, file_names(plan)
    if form == "png" and shape[0] not in (1, 3):
        raise DoubtscopeError(f"A PNG file cannot hold {shape[0]} channels. Use the format npy.")
    is_ours = (folder / KEY / HEADER).exists() and open_study(folder / KEY).plan.id == plan.id
    if folder.is_file() or (not is_ours and any(folder.glob("[!.]*"))):
        raise DoubtscopeError(f"{folder} holds other images or files, which are kept. Choose another folder.")
    paths = {each: folder / IMAGES / (f"{name}.npy" if form == "npy" else name) for each, name in names.items()}
    missing = [each for each, path in paths.items() if not path.exists()]
    say(_room(sum(plan.count_of(each) + CHECK_IMAGES for each in missing), shape, form, folder, max_gb))
    first = shifted_images(plan, fetch(plan, plan.conditions[0], setup.data, range(2 * CHECK_IMAGES)), shape[0])
    with claim(folder / KEY, plan) as key, bar("Writing images", len(missing)) as advance:
        key.save_previews(first[:PREVIEWS])
        for done, condition in enumerate(missing, start=1):
            images = _rows(setup, plan, key, condition, _check_images(first))
            with staged(paths[condition]) as scratch:
                (_as_array if form == "npy" else _as_pictures)(
                    images, scratch, (plan.count_of(condition) + CHECK_IMAGES, *shape)
                )
            advance(done)
    (folder / ANSWERS).mkdir(exist_ok=True)
    files = [
        {
            "images": path.relative_to(folder).as_posix(),
            "count": plan.count_of(each) + CHECK_IMAGES,
            "answer": f"{ANSWERS}/{names[each]}",
        }
        for each, path in paths.items()
    ]
    manifest = {"format_version": 1, "format": form, "shape": shape, "classes": setup.model.classes, "files": files}
    for name, text in (("README.md", readme(manifest, NPY_HEADER_BYTES)), (MANIFEST, json.dumps(manifest, indent=1))):
        with staged(folder / name) as scratch:
            scratch.write_text(text, "utf-8")
    say(f"Wrote {folder}. Its README.md says what your program must answer, and where.")


def _room(images: int, shape: Shape, form: str, folder: Path, max_gb: float) -> str:
    """A sentence on the size of so many images. It is an error if they are not to fit."""
    values = math.prod(shape)
    each = (
        4 * values
        if form == "npy"
        else DISK_BLOCK_BYTES * math.ceil((1.01 * values + shape[1] + 100) / DISK_BLOCK_BYTES)
    )
    needed, free = images * each, shutil.disk_usage(next(filter(Path.exists, (folder, *folder.resolve().parents)))).free
    takes = f"{images:,} images of {'x'.join(map(str, shape))} will take {'about' if form == 'npy' else 'at most'}"
    fewer = "Take fewer with --quick, --images or --shifts"
    if needed > free:
        raise DoubtscopeError(f"{takes} {_size(needed)}, and the disk has {_size(free)} free. {fewer}.")
    if needed > max_gb * 1e9:
        raise DoubtscopeError(f"{takes} {_size(needed)}. {fewer}, or allow it with --max-gb {math.ceil(needed / 1e9)}.")
    return f"{takes} {_size(needed)}."


def _size(count: float) -> str:
    return f"{count / 1e9:,.1f} GB" if count >= 1e9 else f"{math.ceil(count / 1e6)} MB"


def _check_images(clean: Tensor) -> Tensor:
    """Mixtures of two images, from none to half. Two good models agree on clean images, but not on these."""
    places = torch.arange(CHECK_IMAGES)
    shares = torch.linspace(0, 0.5, CHECK_IMAGES).view(-1, 1, 1, 1)
    return clean[places % len(clean)].lerp(clean[(-1 - places) % len(clean)], shares)


def _rows(setup: Setup, plan: Plan, key: Study, condition: Condition, checks: Tensor) -> Iterator[Tensor]:
    """A condition's images one by one, with the check images at places of its own. The key gets their record."""
    count, data = plan.count_of(condition) + CHECK_IMAGES, setup.sets[plan.data_of(condition)]
    places = torch.randperm(count, generator=stream(plan.seed, f"checks {plan.id} {condition.key}"))[:CHECK_IMAGES]
    check_at = dict(zip(places.tolist(), checks, strict=True))
    batches = (fetch(plan, condition, data, part) for part in chunks_of(setup.model, plan, condition))
    own = (
        row
        for batch in batches
        for row in zip(shifted_images(plan, batch, len(checks[0])), batch.indices, batch.labels, strict=True)
    )
    record: Record = {"checks": places} | {name: torch.zeros(count, dtype=torch.long) for name in ("image", "label")}
    for place in range(count):
        if place in check_at:
            yield check_at[place]
        else:
            image, record["image"][place], record["label"][place] = next(own)
            yield image
    key.save_record(condition, record)


def _as_array(images: Iterable[Tensor], path: Path, shape: tuple[int, ...]) -> None:
    with path.open("wb") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": "<f4", "fortran_order": False, "shape": shape})
        for image in images:
            file.write(image.numpy().astype("<f4").tobytes())


def _as_pictures(images: Iterable[Tensor], path: Path, shape: tuple[int, ...]) -> None:
    path.mkdir()
    for place, image in enumerate(images):
        pixels = (255 * image.clamp(0, 1)).round().byte().permute(1, 2, 0).squeeze(2).numpy()
        Image.fromarray(pixels).save(path / f"{place:05}.png", compress_level=1)
