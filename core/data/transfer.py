"""Getting one file over HTTP through a poor connection. Proxies are those of the environment."""

import hashlib
import http.client
import time
import urllib.error
import urllib.request
from collections.abc import Callable, Sequence
from http import HTTPStatus
from pathlib import Path

USER_AGENT = "Doubtscope (data set download)"  # Some hosts refuse Python's own.
TIMEOUT_SECONDS = 30
PAUSES = (0, 1, 3)  # Seconds before each round over the addresses.
FAILURES = (OSError, http.client.HTTPException)


def fetch(urls: Sequence[str], md5: str, path: Path, on_size: Callable[[int], object]) -> None:
    """Make `path` the file with this checksum, going on from what it holds. `on_size` gets its size as it grows.

    If every address fails in every round, this raises the first failure of the last round.
    """
    for pause in PAUSES:
        time.sleep(pause)
        failures = []
        for url in urls:
            try:
                return _complete(url, md5, path, on_size)
            except FAILURES as error:
                failures.append(error)
    raise failures[0]


def _complete(url: str, md5: str, path: Path, on_size: Callable[[int], object]) -> None:
    """Stay with one address for as long as each attempt gets further."""
    path.touch()
    ended = False
    while _md5(path) != md5:
        if ended:
            path.unlink()
            raise OSError(f"{path.name} arrived altered: its checksum is wrong")
        before = path.stat().st_size
        try:
            _receive(url, path, on_size)
            ended = True
        except FAILURES:
            if path.stat().st_size <= before:
                raise


def _receive(url: str, path: Path, on_size: Callable[[int], object]) -> None:
    """Ask once for the rest of the file. A server that cannot resume sends all of it."""
    start = path.stat().st_size
    headers = {"User-Agent": USER_AGENT} | ({"Range": f"bytes={start}-"} if start else {})
    try:
        # A new opener reads the proxy settings anew.
        response = urllib.request.build_opener().open(urllib.request.Request(url, None, headers), None, TIMEOUT_SECONDS)
    except urllib.error.HTTPError as error:
        error.close()
        if error.code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:  # There is no rest.
            return
        raise
    with response, path.open("ab" if response.status == HTTPStatus.PARTIAL_CONTENT else "wb") as file:
        while block := response.read1(2**18):
            file.write(block)
            on_size(file.tell())
        if response.length:
            raise ConnectionError(f"{path.name} arrived cut short")


def _md5(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()
