"""assets/provenance.json, which says of each file in assets/ which code, weights and machine made it.

A field that nobody knows is null.
"""

import hashlib
import json
import os
import platform
import re
import subprocess
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import torch
from filelock import FileLock

from core import load_model
from core.runtime.devices import device_name, pick_device
from core.runtime.folders import staged

RECORD = Path("assets/provenance.json")  # Like every path here, it lies in a `tree`: a copy of the repository.
LOCK = Path("build/provenance.lock")

Entry = dict[str, Any]


def hash_of(file: Path) -> str:
    return hashlib.sha256(file.read_bytes()).hexdigest()


def fingerprints(tree: Path, models: Iterable[str]) -> dict[str, str]:
    return {name: load_model(tree / "models" / f"{name}.safetensors", "cpu").fingerprint for name in models}


def code_of(tree: Path) -> Entry:
    """The tree's commit, and whether it is clean. Changes in assets/ do not count, as the steps make them."""
    if not (tree / ".git").exists():
        return {"commit": None, "clean": None}

    def git(*arguments: str) -> str:
        return subprocess.check_output(["git", "--no-optional-locks", *arguments], cwd=tree, text=True).strip()

    return {"commit": git("rev-parse", "HEAD"), "clean": not git("status", "--porcelain", "--", ".", ":!assets")}


def this_machine() -> Entry:
    """The version of torch and the processor, with the GPU if there is one that a step may choose."""
    listing, device = Path("/proc/cpuinfo"), pick_device()
    named = re.search(r"model name\s*: (.+)", listing.read_text()) if listing.exists() else None
    processor = f"{named[1] if named else platform.processor() or platform.machine()}, {os.cpu_count()} cores"
    if device.type != "cpu":
        processor += f", with {device_name(device)}"
    return {"torch": str(torch.__version__), "processor": processor}


def read_record(tree: Path) -> dict[str, Entry]:
    return json.loads((tree / RECORD).read_bytes())


def update_record(tree: Path, entries: Mapping[str, Entry]) -> None:
    """Replace the entries of these files and keep the others. Steps that run side by side take turns."""
    with FileLock(tree / LOCK), staged(tree / RECORD) as scratch:
        record = dict(sorted({**read_record(tree), **entries}.items()))
        scratch.write_text(json.dumps(record, indent=1) + "\n", newline="\n")
