"""The background work of fitting familiarity to a user's photos, and of keeping the held-out ones in an album."""

import json
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import torch

from core.analysis.yardstick import calibrate
from core.data.containers.entries import TEST, TRAINING, Listing
from core.data.containers.listings import list_images
from core.methods.model_files import save_trained
from core.methods.opening import open_model
from core.methods.training import train
from core.runtime.folders import staged
from core.runtime.launch import Launch
from core.runtime.seeds import stream
from core.study.album import Album, album_path, save_album
from core.study.mending import METHOD
from core.study.setup import set_up
from core.study.trying import MOST_HELD_OUT, try_out
from core.training.splits import MIN_OWN

HELD_OUT = 0.3  # A guard needs far more images than a test of accuracy does.
WRITE_EVERY_SECONDS = 0.3


class Order(NamedTuple):
    """What is to be fitted."""

    data: str
    foreign: Sequence[str]
    backbone: str
    size: int | None
    start: Launch | None  # It names the network that keeps its predictions, if one does.
    hold_out: Sequence[str] = ()
    near: Sequence[str] = ()


def with_test_split(listing: Listing) -> Listing:
    """Hold out a random part of the images, unless the data has its own splits. Each class keeps one to train on."""
    count = min(int(HELD_OUT * len(listing.names)), len(listing.names) - MIN_OWN, MOST_HELD_OUT)
    if listing.splits or not listing.labels or count <= MIN_OWN // 10:  # Training itself holds out a tenth.
        return listing
    order = torch.randperm(len(listing.names), generator=stream(0, "held out")).tolist()
    lasts = set({listing.labels[place]: place for place in order}.values())
    held_out = set(order[:count]) - lasts
    return replace(listing, splits=[TEST if place in held_out else TRAINING for place in range(len(order))])


class _Progress:
    """Writes the stages so far to a file, which the page reads."""

    def __init__(self, check: Callable[..., None], file: Path) -> None:
        self.check, self.file, self.written = check, file, 0.0
        self.stages: list[dict[str, object]] = []

    def __call__(self, label: str, done: int, total: int) -> None:
        self.check()
        now = time.time()
        if is_new := not self.stages or self.stages[-1]["label"] != label:
            self.stages.append({"label": label, "began": now, "first": done})
        self.stages[-1] |= {"done": done, "total": total, "at": now}
        if is_new or now - self.written > WRITE_EVERY_SECONDS:
            self.written = now
            with suppress(OSError), staged(self.file) as scratch:  # It only shows progress, and is written again.
                scratch.write_text(json.dumps(self.stages))


def fit(check: Callable[..., None], order: Order, path: Path, force: bool, history: Path, device: str) -> str:
    """Fit the model and store it with its album. Return its name."""
    progress, given = _Progress(check, history), order.start
    progress("Opening the photos and the network", 0, 1)
    listing = with_test_split(list_images(order.data, for_training=True))
    start = given and open_model(str(given.model), device, given.size, given.method, given.backbone)
    options: dict[str, Any] = {"backbone": order.backbone, "start": start, "size": order.size, "device": device}
    options |= {"hold_out": order.hold_out, "skip_check": bool(given and given.skip_check)}
    model = train(listing, METHOD, **options, say=str, on_progress=progress)
    progress("Keeping the held-out photos", 0, 1)
    # This leaves out every copy of a photo that trained or validated the model.
    setup = set_up(model, listing, order.foreign, most=MOST_HELD_OUT, on_image=check, near=order.near)
    model = calibrate(model, setup.data, setup.foreign, setup.near)  # Its card gets its misses on the other things.
    album = Album(setup, try_out(model, setup.data, setup.foreign, progress))
    check()
    name = save_trained(model, path, force).stem
    save_album(album, album_path(name))
    return name
