"""The tables that name every method, score, shift, measure and heatmap."""

from collections import UserDict
from importlib import import_module
from typing import Any, TypeVar

T = TypeVar("T")


class Registry(UserDict[str, T]):
    """A dict whose entries may be given as "file:NAME" in `package`, and are then imported on first use.

    So the command line can list the names without waiting for torch. Other code adds an entry by assigning it.
    """

    def __init__(self, package: str, entries: dict[str, Any]) -> None:
        super().__init__(entries)
        self.package = package

    def __getitem__(self, name: str) -> T:
        if isinstance(entry := self.data[name], str):
            file, attribute = entry.split(":")
            self.data[name] = getattr(import_module(f".{file}", self.package), attribute)
        return self.data[name]
