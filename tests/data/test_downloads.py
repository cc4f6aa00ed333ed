"""Against a loopback server that serves small archives in the publishers' layouts."""

import gzip
import hashlib
import io
import tarfile
import threading
import zipfile
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
from PIL import Image
from streamlit.testing.v1 import AppTest

from core import DoubtscopeError, download, load_dataset
from core.data import downloads
from core.folders import ROOT

GREY = load_dataset("letters-sample").take(list(range(10)))
COLOUR = load_dataset("cifar10-sample")


def idx(array):
    return gzip.compress(bytes([0, 0, 8, array.ndim]) + np.array(array.shape, ">u4").tobytes() + array.tobytes())


def mnist_files():
    return [
        idx(GREY.pixels[::-1]),
        idx(np.arange(10, dtype="u1")[::-1]),
        idx(GREY.pixels),
        idx(np.arange(10, dtype="u1")),
    ]


def cifar_files():
    records = np.hstack([COLOUR.labels[:, None].byte(), COLOUR.pixels.transpose(0, 3, 1, 2).reshape(20, -1)])
    members = {"data_batch_2.bin": records[5:9], "test_batch.bin": records, "data_batch_1.bin": records[:5]}
    with tarfile.open(fileobj=(file := io.BytesIO()), mode="w:gz") as archive:
        for name, content in members.items():
            member = tarfile.TarInfo(f"cifar-10-batches-bin/{name}")
            member.size = content.size
            archive.addfile(member, io.BytesIO(content.tobytes()))
    return [file.getvalue()]


def notmnist_files():
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("notMNIST_small/A/unreadable.png", b"")
        for letter, pixels in reversed(list(zip(GREY.classes, GREY.pixels, strict=True))):
            with archive.open(f"notMNIST_small/{letter}/glyph.png", "w") as member:
                Image.fromarray(pixels).save(member, "PNG")
    return [file.getvalue()]


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        content, fault = self.server.files[self.path[1:]], self.server.fault
        if fault == "stall":
            self.server.released.wait(5)
            return
        self.send_response(503 if fault == "busy" else 200)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write({"cut": content[:-7], "altered": content[::-1]}.get(fault, content))

    def log_message(self, *arguments):
        pass


@pytest.fixture
def publish(own_folders, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(downloads, "TIMEOUT_SECONDS", 1)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.released = threading.Event()
        threading.Thread(target=server.serve_forever, args=[0.01]).start()

        def publish(name, contents, fault=None):
            source = downloads.SOURCES[name]
            server.files, server.fault = dict(zip(source.md5s, contents, strict=True)), fault
            md5s = {file: hashlib.md5(content).hexdigest() for file, content in server.files.items()}
            local = replace(source, url=f"http://127.0.0.1:{server.server_port}/", md5s=md5s)
            monkeypatch.setitem(downloads.SOURCES, name, local)

        yield publish
        server.released.set()
        server.shutdown()


@pytest.mark.parametrize(
    ("name", "files", "expected"),
    [("mnist", mnist_files, GREY), ("cifar10", cifar_files, COLOUR), ("notmnist", notmnist_files, GREY)],
)
def test_a_download_gives_the_published_images(publish, name, files, expected):
    publish(name, files())
    shares = []
    path = download(name, on_progress=shares.append)
    assert list(path.parent.iterdir()) == [path]
    assert shares and shares == sorted(shares)
    assert load_dataset(name).fingerprint == expected.fingerprint
    if name == "cifar10":
        assert load_dataset(name, "train").images.equal(COLOUR.images[:9])


@pytest.mark.parametrize("fault", ["cut", "altered", "busy", "stall"])
def test_a_failed_download_leaves_nothing_and_says_what_to_do(publish, own_folders, fault):
    publish("mnist", mnist_files(), fault)
    with pytest.raises(DoubtscopeError, match="try again"):
        download("mnist")
    assert not list((own_folders / "data").iterdir())


def test_a_failed_replacement_keeps_the_old_file(publish):
    publish("mnist", mnist_files())
    download("mnist")
    publish("mnist", mnist_files(), "cut")
    download("mnist")  # Already here, so nothing is asked for.
    with pytest.raises(DoubtscopeError):
        download("mnist", force=True)
    assert load_dataset("mnist").fingerprint == GREY.fingerprint


def test_the_page_offers_a_download_and_then_uses_it(publish):
    def press():
        app.session_state["new"] = True
        next(button for button in app.button if button.label.startswith("Download notMNIST")).click().run()

    app = AppTest.from_file(ROOT / "pages/hypotheses.py", default_timeout=60)
    app.session_state["new"] = True
    app.run()
    publish("notmnist", notmnist_files(), "cut")
    press()
    assert "try again" in app.error[0].value
    publish("notmnist", notmnist_files())
    press()
    assert any("notMNIST test set" in caption.value for caption in app.caption)


def test_addresses_and_checksums_are_torchvisions():
    from torchvision.datasets import MNIST, FashionMNIST

    for name, theirs in (("mnist", MNIST), ("fashion-mnist", FashionMNIST)):
        assert downloads.SOURCES[name].url in theirs.mirrors
        assert downloads.SOURCES[name].md5s == dict(theirs.resources)
