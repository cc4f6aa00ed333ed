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
from PIL import Image, ImageOps
from streamlit.testing.v1 import AppTest

from core import DoubtscopeError, download, load_dataset, load_image, load_model
from core.data import downloads, transfer
from core.data.catalogue import is_present
from core.data.datasets import load_human_counts
from core.runtime.folders import ROOT
from pages.widgets.shared import download_offer
from scripts.measure_uploads import encode, pen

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


def tarred(members):
    with tarfile.open(fileobj=(file := io.BytesIO()), mode="w:gz") as archive:
        for name, content in members.items():
            member = tarfile.TarInfo(f"cifar-binary/{name}")
            member.size = content.size
            archive.addfile(member, io.BytesIO(content.tobytes()))
    return file.getvalue()


def zipped(members):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()


def cifar_files():
    records = np.hstack([COLOUR.labels[:, None].byte(), COLOUR.pixels.transpose(0, 3, 1, 2).reshape(20, -1)])
    members = {"data_batch_2.bin": records[5:9], "test_batch.bin": records, "data_batch_1.bin": records[:5]}
    return [tarred(members)]


def notmnist_files():
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("notMNIST_small/A/unreadable.png", b"")
        for letter, pixels in reversed(list(zip(GREY.classes, GREY.pixels, strict=True))):
            with archive.open(f"notMNIST_small/{letter}/glyph.png", "w") as member:
                Image.fromarray(pixels).save(member, "PNG")
    return [file.getvalue()]


class Handler(BaseHTTPRequestHandler):
    """Each request takes the server's next fault, and the last one stays."""

    def do_GET(self):
        faults = self.server.faults
        content, fault = self.server.files[self.path.rpartition("/")[2]], faults.pop(0) if faults[1:] else faults[0]
        self.server.requests.append((self.path, self.headers))
        if fault in ("stall", "slow"):
            self.server.released.wait(60)
        if fault == "stall":
            return
        start = 0 if fault == "no ranges" else int(self.headers.get("Range", "bytes=0-")[6:-1])
        content = (content[::-1] if fault == "altered" else content)[start:]
        is_busy = fault == "busy" or self.path.startswith("/busy/")
        self.send_response(503 if is_busy else 416 if not content else 206 if start else 200)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write({"cut": content[:-7], "drops": content[:100]}.get(fault, content))

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.released, server.requests = threading.Event(), []
        server.url = f"http://127.0.0.1:{server.server_port}/"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.released.set()
        server.shutdown()


@pytest.fixture
def publish(server, own_folders, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(transfer, "PAUSES", (0, 0, 0))

    def publish(name, contents, *faults, url=server.url, mirrors=()):
        source = downloads.SOURCES[name]
        server.files, server.faults = dict(zip(source.md5s, contents, strict=True)), list(faults or [None])
        md5s = {file: hashlib.md5(content).hexdigest() for file, content in server.files.items()}
        monkeypatch.setitem(downloads.SOURCES, name, replace(source, url=url, mirrors=mirrors, md5s=md5s))

    return publish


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


def test_cifar100_keeps_its_test_split_sorted_by_fine_label_and_then_by_pixels(publish):
    pixels = COLOUR.pixels[:4].copy()
    pixels[:, 0, 0] = [(0, 0, 0), (5, 2, 0), (5, 1, 9), (9, 9, 9)]
    coarse_and_fine = np.array([(0, 99), (1, 4), (2, 4), (3, 1)], "u1")
    records = np.hstack([coarse_and_fine, pixels.transpose(0, 3, 1, 2).reshape(4, -1)])
    publish("cifar100", [tarred({"train.bin": records[:2], "test.bin": records})])
    download("cifar100")
    data = load_dataset("cifar100")
    assert np.array_equal(data.pixels, pixels[::-1])
    assert [data.classes[label] for label in data.labels] == ["aquarium fish", "beaver", "beaver", "worm"]
    with pytest.raises(DoubtscopeError, match="test split only"):
        load_dataset("cifar100", "train")


def test_omniglot_is_laid_out_as_uploads_are_with_each_path_once(publish):
    rng = np.random.default_rng(0)
    early, greek, tagalog = (encode(ImageOps.invert(pen(n, rng, 6)).resize((105, 105)).convert("1")) for n in (2, 4, 7))
    first = {"small1/Greek/character01/1.png": greek, "small1/Early_Aramaic/character01/1.png": early}
    second = {"small2/Tagalog/character01/1.png": tagalog, "small2/Greek/character01/1.png": greek}
    clutter = {"__MACOSX/small2/Greek/character01/._1.png": b"fork", "small2/.DS_Store": b""}
    publish("omniglot", [zipped(first), zipped(second | clutter)])
    download("omniglot")
    model = load_model("mnist-point")
    for split, expected in {"test": {"Early Aramaic": early, "Greek": greek}, "train": {"Tagalog": tagalog}}.items():
        data = load_dataset("omniglot", split)
        assert [data.classes[label] for label in data.labels] == list(expected)
        for image, file in zip(data.images, expected.values(), strict=True):
            assert image.equal(load_image(file, model))


def test_peoples_counts_are_fetched_once(publish, server):
    np.save(file := io.BytesIO(), counts := np.arange(30).reshape(3, 10))
    publish("cifar10h", [file.getvalue()])
    download("cifar10h")
    download("cifar10h")
    assert load_human_counts().tolist() == counts.tolist()
    assert len(server.requests) == 1


def test_the_gallery_offers_the_near_set_to_whoever_looks_at_foreign_images(publish):
    def offers():
        return [button for button in app.button if button.label.startswith("Download CIFAR")]

    records = np.hstack([np.zeros((20, 2), "u1"), COLOUR.pixels.reshape(20, -1)])
    publish("cifar100", [tarred({"test.bin": records})])
    app = AppTest.from_file(ROOT / "pages/explore.py", default_timeout=60)
    app.query_params.update(model="cifar10-point", data="cifar10-sample")
    app.run()
    assert not offers()
    app.selectbox("gallery").select("characters-sample").run()
    assert "Foreign: Characters (embedded sample)" in app.selectbox("gallery").options
    offers()[0].click().run()
    download_offer._downloads["CIFAR-100"].join()
    assert app.run().selectbox("gallery").options[1] == "Near foreign: CIFAR-100 test set"
    assert not offers() and not app.selectbox("gallery").select("cifar100").run().exception


@pytest.mark.parametrize("fault", ["altered", "busy", "stall"])
def test_a_failed_download_leaves_nothing_and_says_what_to_do(publish, own_folders, monkeypatch, fault):
    monkeypatch.setattr(transfer, "TIMEOUT_SECONDS", 0.2)
    publish("mnist", mnist_files(), fault)
    with pytest.raises(DoubtscopeError, match="try again"):
        download("mnist")
    assert not list((own_folders / "data").iterdir())


@pytest.mark.parametrize(
    "faults", [["drops"], ["busy", "busy", None], ["altered", None], ["cut", "no ranges"], ["drops", "altered", None]]
)
def test_a_download_outlives_a_poor_connection(publish, server, faults):
    publish("notmnist", notmnist_files(), *faults)
    download("notmnist")
    assert load_dataset("notmnist").fingerprint == GREY.fingerprint
    assert all(headers["User-Agent"].startswith("Doubtscope") for _, headers in server.requests)


def test_the_next_try_asks_only_for_the_rest(publish, server, own_folders):
    [content] = files = notmnist_files()
    publish("notmnist", files, "cut")
    with pytest.raises(DoubtscopeError, match="cut short"):
        download("notmnist")
    assert not is_present("notmnist")
    publish("notmnist", files)
    server.requests.clear()
    path = download("notmnist")
    assert [headers["Range"] for _, headers in server.requests] == [f"bytes={len(content) - 7}-"]
    assert list(path.parent.iterdir()) == [path]


def test_a_mirror_stands_in(publish, server):
    publish("cifar10", cifar_files(), url=server.url + "busy/", mirrors=(server.url + "mirror/",))
    download("cifar10")
    assert [path.split("/")[1] for path, _ in server.requests] == ["busy", "mirror"]


def test_the_environments_proxy_is_used(publish, server, monkeypatch):
    publish("cifar10", cifar_files())
    monkeypatch.setenv("http_proxy", server.url)
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    download("cifar10")
    assert [path for path, _ in server.requests] == [server.url + "cifar-10-binary.tar.gz"]  # Only a proxy gets a URL.


def test_a_failed_replacement_keeps_the_old_file(publish):
    publish("mnist", mnist_files())
    download("mnist")
    publish("mnist", mnist_files(), "cut")
    download("mnist")  # Already here, so nothing is asked for.
    with pytest.raises(DoubtscopeError):
        download("mnist", force=True)
    assert load_dataset("mnist").fingerprint == GREY.fingerprint


def test_the_page_offers_a_download_that_goes_on_through_a_rerun(publish, server):
    def rerun():
        app.session_state["new"] = True
        return app.run()

    def press():
        next(button for button in app.button if button.label.startswith("Download notMNIST")).click()
        rerun()

    app = AppTest.from_file(ROOT / "pages/hypotheses.py", default_timeout=60)
    rerun()
    publish("notmnist", notmnist_files(), "busy")
    press()
    download_offer._downloads["notMNIST"].join()
    assert "try again" in rerun().error[0].value
    publish("notmnist", notmnist_files(), "slow")
    server.requests.clear()
    press()
    assert [bar.proto.text for bar in rerun().get("progress")] == ["Downloading notMNIST"]
    with pytest.raises(DoubtscopeError, match="being downloaded already"):
        download("notmnist")
    server.released.set()
    download_offer._downloads["notMNIST"].join()
    assert any("notMNIST test set" in caption.value for caption in rerun().caption)
    assert len(server.requests) == 1


def test_addresses_and_checksums_are_torchvisions():
    from torchvision.datasets import MNIST, FashionMNIST, Omniglot

    for name, theirs in (("mnist", MNIST), ("fashion-mnist", FashionMNIST)):
        assert downloads.SOURCES[name].url in theirs.mirrors
        assert downloads.SOURCES[name].md5s == dict(theirs.resources)
    assert downloads.SOURCES["omniglot"].url == Omniglot.download_url_prefix + "/"
