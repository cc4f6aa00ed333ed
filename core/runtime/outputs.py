"""Checking the file that a user wants written, before the work for it begins."""

from pathlib import Path

from .errors import DoubtscopeError
from .folders import check_writable


def check_output(path: Path, force: bool) -> None:
    if path.is_dir():
        raise DoubtscopeError(f"{path} is a folder. Give a file's name.")
    if path.exists() and not force:
        raise DoubtscopeError(f"{path} already exists. Choose another name, or add --force (force=True in Python).")
    check_writable(path.parent)
