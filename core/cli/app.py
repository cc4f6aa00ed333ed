"""The `app` command."""

import os
import subprocess
import sys
from typing import Annotated

import typer

from ..errors import DoubtscopeError
from ..launch import Launch, is_loopback
from .console import DEFAULT_MODEL, Data, Foreign, NetworkMethod, Size, SkipCheck, note

FIRST_IMAGES = 100  # The server reads the rest.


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
        list[str] | None, typer.Option(help="A model or study of yours that a classroom may see. It can be repeated.")
    ] = None,
    model: Annotated[str | None, typer.Option(help="Open on this model, model file, or file.py:function.")] = None,
    data: Data = None,
    foreign: Foreign = None,
    size: Size = None,
    method: NetworkMethod = None,
    skip_check: SkipCheck = False,
) -> None:
    """Start the app, by default for you alone on this machine's loopback address."""
    from ..folders import ROOT, home_folder

    model = model or (DEFAULT_MODEL if data or foreign or size or method else None)
    classroom = classroom or (host is not None and not is_loopback(host))
    launch = Launch(classroom, show or [], model, data, foreign or [], size, method)
    stored = {path.name.removesuffix(".safetensors") for path in home_folder().glob("*/*")}
    if unknown := [name for name in launch.show if name not in stored]:
        raise DoubtscopeError(f"You have no model named {unknown[0]!r}, and no study with that id.")
    if model:
        _check(launch, model, skip_check)
    if classroom:
        note("Classroom mode: no training, no downloads, nothing stored, and your own work is hidden.")
    command = [sys.executable, "-P", "-m", "streamlit", "run", str(ROOT / "app.py")]
    command += ["--server.port", str(port)] if port else []
    command += ["--server.address", host] if host else []
    command += [] if browser else ["--server.headless", "true"]
    if os.name == "nt":  # Windows cannot replace a process.
        raise typer.Exit(subprocess.call(command, env=launch.environment()))
    os.execve(sys.executable, command, launch.environment())


def _check(launch: Launch, model: str, skip_check: bool) -> None:
    """Here, where a mistake can still be one line in the terminal."""
    from ..networks.loading import open_model
    from ..study.checking import show_setup
    from ..study.setup import set_up

    opened = open_model(model, "auto", launch.size, launch.method)
    setup = set_up(opened, launch.data, launch.foreign, most=FIRST_IMAGES, in_memory=True)
    if recognised := setup.model.recognised:
        note(recognised)
    show_setup(setup, None, note, skip_check)
