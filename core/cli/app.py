"""The `app` command."""

import os
import socket
import subprocess
import sys
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from ..runtime.errors import DoubtscopeError
from ..runtime.launch import Launch, is_loopback
from .console import note
from .options import DEFAULT_MODEL, Backbone, Data, Device, Foreign, HoldOut, Near, NetworkMethod, Size, SkipCheck

FIRST_IMAGES = 100  # So many images are checked before the server starts, which reads them all.
LOOPBACK_NAMES = ["localhost", "127.0.0.1", "::1"]
EVERY_INTERFACE = ("0.0.0.0", "::")


def start_app(
    port: Annotated[int | None, typer.Option(min=1, max=65535, help="By default the first free one from 8501.")] = None,
    browser: Annotated[bool, typer.Option(help="Open a browser tab.")] = True,
    host: Annotated[
        str | None, typer.Option(help="The address to listen on. Beyond loopback it is a classroom.")
    ] = None,
    classroom: Annotated[
        bool, typer.Option("--classroom", help="For sharing: no training, and nothing stored.")
    ] = False,
    show: Annotated[
        list[str] | None,
        typer.Option(help="A comparison's folder, or a model or study for a classroom. It can be repeated."),
    ] = None,
    model: Annotated[
        str | None, typer.Option(help="Open on this model, model file, name on the hub, or file.py:function.")
    ] = None,
    data: Data = None,
    foreign: Foreign = None,
    near: Near = None,
    hold_out: HoldOut = None,
    size: Size = None,
    method: NetworkMethod = None,
    backbone: Backbone = None,
    device: Device = "auto",
    skip_check: SkipCheck = False,
) -> None:
    """Start the app, by default for you alone on this machine's loopback address."""
    from ..runtime.folders import ROOT, home_folder

    classroom = classroom or (host is not None and not is_loopback(host))
    may_train = bool(data) and not (model or size or method or backbone or classroom)
    model = model or (DEFAULT_MODEL if any((data, foreign, near, hold_out, size, method, backbone)) else None)
    launch = Launch(classroom, show or [], model, data, foreign or [], size, method, device, backbone or [], skip_check)
    launch = replace(launch, near=near or [], hold_out=hold_out or [])
    stored = {path.name.removesuffix(".safetensors") for path in home_folder().glob("*/*")}
    if unknown := [name for name in launch.show if name not in stored and not _is_comparison(name)]:
        raise DoubtscopeError(f"You have no model named {unknown[0]!r}, no study with that id and no comparison there.")
    if may_train:
        launch = _checked_or_for_training(launch)
    elif model:
        _check(launch, model)
    launch = replace(launch, device=_server_device(device))
    if classroom:
        note("Classroom mode: no training, no downloads, nothing stored, and your own work is hidden.")
    if host in EVERY_INTERFACE:
        note(f"Visitors use this machine's name, {socket.gethostname()}, or its address in place of localhost.")
    command = [sys.executable, "-P", str(ROOT / "pages/widgets/shared/serve.py"), "run", str(ROOT / "app.py")]
    if not classroom:  # Or a web page could reach the server by pointing its own name at loopback (DNS rebinding).
        for name in dict.fromkeys([*LOOPBACK_NAMES, host or "localhost"]):
            command += ["--server.allowedHosts", name]
    command += ["--server.port", str(port)] if port else []
    command += ["--server.address", host] if host else []
    command += [] if browser else ["--server.headless", "true"]
    if os.name == "nt":  # Windows cannot replace a process.
        raise typer.Exit(subprocess.call(command, env=launch.environment()))
    os.execve(sys.executable, command, launch.environment())


def _is_comparison(folder: str) -> bool:
    from ..study.comparison.files import FILE

    return Path(folder, FILE).is_file()


def _server_device(name: str) -> str:
    """Refuse a device that cannot be used, and give the name that the server is to use.

    A study's plan keeps only the kind of device, so a numbered GPU is made the only one that the server sees.
    """
    if name in ("auto", "cpu"):  # These always work, and torch is slow to import.
        return name
    from ..runtime.devices import pick_device

    device = pick_device(name)
    if device.index is not None:
        visible = os.environ.get("CUDA_VISIBLE_DEVICES")
        os.environ["CUDA_VISIBLE_DEVICES"] = visible.split(",")[device.index] if visible else str(device.index)
    return device.type


def _checked_or_for_training(launch: Launch) -> Launch:
    """Data without a model is for the default model if that knows its classes, and otherwise for the Train page."""
    from ..data.containers.listings import list_images
    from ..training.hold_out import chosen_classes
    from ..training.splits import surveyed_for_training

    lines: list[str] = []
    try:
        _check(launch, DEFAULT_MODEL, lines.append)
    except DoubtscopeError:
        surveyed, match = surveyed_for_training(launch.data)
        chosen_classes(surveyed.listing.title, match.classes, launch.hold_out)
        for each in (*launch.foreign, *launch.near):
            list_images(each, labelled=False)
        found = f"{surveyed.listing.title} has {len(surveyed.shapes):,} images of {len(match.classes):,} classes"
        lines = [f"{found}, which {DEFAULT_MODEL} cannot read. The app opens on Train, to fit a model to them."]
        launch = replace(launch, model=None)
    for line in lines:
        note(line)
    return launch


def _check(launch: Launch, model: str, note: Callable[[str], object] = note) -> None:
    """Check the model and its data before the server starts, while a mistake can still be one line in the terminal."""
    from ..methods.opening import open_model
    from ..study.checking import show_setup
    from ..study.setup import runs_without_data, set_up

    opened = open_model(model, launch.device, launch.size, launch.method, launch.backbone)
    if not (launch.data or launch.foreign or launch.near or launch.hold_out) and runs_without_data(opened):
        if recognised := opened.card.recognised:
            note(recognised)
        needs_data = "Studies" if opened.card.yardstick else "Readings and studies"
        note(f"Upload a picture on Explore. {needs_data} need your own images, which --data gives.")
        return
    setup = set_up(
        opened,
        launch.data,
        launch.foreign,
        most=FIRST_IMAGES,
        in_memory=True,
        near=launch.near,
        hold_out=launch.hold_out,
    )
    if recognised := setup.model.card.recognised:
        note(recognised)
    show_setup(setup, note, launch.skip_check)
