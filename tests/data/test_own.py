import io
import shutil
import tracemalloc
import unicodedata
import zipfile

import numpy as np
import pytest
import torch
from PIL import Image

from core import DoubtscopeError
from core.data.containers.entries import Limits
from core.data.containers.files import zip_members
from core.data.containers.listings import list_images
from core.data.labels import match_labels
from core.data.own import Surveyed

FILES = {
    "cat/a.png": "RGB",
    "cat/B.JPG": "L",
    "chèvre/ü ñ.PNG": "P",
    "chèvre/deep/d.webp": "RGBA",
    "dog/e.jpeg": "CMYK",
}
INDICES = {"cat": 0, "chèvre": 1, "dog": 2}


@pytest.fixture
def folder(tmp_path):
    for number, (name, mode) in enumerate(FILES.items()):
        (path := tmp_path / "val" / name).parent.mkdir(parents=True, exist_ok=True)
        pixels = np.random.default_rng(number).integers(0, 256, (20 + number, 30, 3), np.uint8)
        Image.fromarray(pixels).convert(mode).save(path)
    return tmp_path / "val"


def prepared(source, shape=(3, 8, 8), count=100):
    return Surveyed.of(list_images(source)).prepare("own", shape, count, indices=INDICES)


def test_labels_follow_their_images(folder):
    data = prepared(folder)
    assert {name: int(label) for name, label in zip(data.files, data.labels, strict=True)} == {
        name: INDICES[name.split("/")[0]] for name in FILES
    }
    assert data.images.shape == (5, 3, 8, 8)


@pytest.mark.parametrize("outer", ["", "val/"])
def test_a_zip_from_a_mac_is_the_folder(folder, outer):
    with zipfile.ZipFile(folder.parent / "photos.ZIP", "w") as archive:
        for name in reversed(FILES):
            archive.write(folder / name, unicodedata.normalize("NFD", outer + name))
            archive.writestr(f"__MACOSX/{outer}._{name}", "junk")
        archive.writestr(f"{outer}.DS_Store", "junk")
    (folder / "cat/.DS_Store").write_text("junk")
    (folder / "dog/Thumbs.db").write_text("junk")
    zipped, plain = prepared(folder.parent / "photos.ZIP"), prepared(folder)
    assert (zipped.fingerprint, zipped.files, zipped.skipped, plain.skipped) == (plain.fingerprint, plain.files, (), ())


@pytest.mark.parametrize(
    ("head", "line"),
    [
        ("path,label\n", "{path},{label}\n"),
        ("", "{path},{label}\n"),
        ("\ufeffDatei;Klasse;\r\n\r\n", "{path};{label};\r\n;;\r\n"),
        ("My photos\nid,Label,file\n", '7,"{label}", {path}\n'),
        ("sep=\t\n", "{label}\t{path}\n"),
    ],
)
def test_a_spreadsheets_csv_is_the_folder(folder, head, line):
    rows = (
        line.format(path=name.replace("/", "\\" if ";" in line else "/"), label=name.split("/")[0]) for name in FILES
    )
    (folder / "list.csv").write_bytes((head + "".join(rows)).encode())
    assert prepared(folder / "list.csv").fingerprint == prepared(folder).fingerprint


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"PK\3\4\0\0\x81\x8d", "not text in UTF-8"),
        (b"a,b\n1,2", "no column of image paths"),
        (b"file,one,two\ncat/a.png,cat,dog", "several columns"),
        (b"gone.png,cat", "does not exist"),
    ],
)
def test_an_unclear_csv_gets_a_message(folder, content, message):
    (folder / "list.csv").write_bytes(content)
    with pytest.raises(DoubtscopeError, match=message):
        prepared(folder / "list.csv")


def test_nothing_is_dropped_in_silence(folder):
    (folder / "cat/empty.png").touch()
    (folder / "cat/cut.png").write_bytes((folder / "cat/a.png").read_bytes()[:200])
    (folder / "dog/notes.txt").write_text("hello")
    shutil.copy(folder / "cat/a.png", folder / "cover.png")
    Image.new("L", (9, 9)).save(folder / "dog/blank.png")
    data = prepared(folder)
    assert [name for name, _ in data.skipped] == ["cat/cut.png", "cat/empty.png", "cover.png", "dog/notes.txt"]
    assert len(data) == 6


def test_no_row_of_a_csv_is_dropped_in_silence(folder):
    lines = (
        "path,label",
        "cat/x.raw,cat",
        "cat/a.png,cat",
        "cat/a.png,dog",
        "cat/B.JPG,cat",
        "cat/B.JPG,cat",
        "dog/e.jpeg,dog",
        "chèvre/ü ñ.PNG,",
    )
    (folder / "list.csv").write_text("\n".join(lines), encoding="utf-8")
    data = prepared(folder / "list.csv")
    assert sorted(data.files) == ["cat/B.JPG", "dog/e.jpeg"]
    assert [name for name, _ in data.skipped] == ["cat/a.png", "cat/x.raw", "chèvre/ü ñ.PNG"]


def test_mixed_sizes_ask_for_one_and_a_flat_folder_has_no_labels(folder):
    with pytest.raises(DoubtscopeError, match=r"mixed sizes.*--size"):
        Surveyed.of(list_images(folder)).shape(None)
    assert list_images(folder / "cat").labels is None


@pytest.mark.parametrize("layout", ["last", "first", "float"])
def test_arrays_and_torchvision_sets(tmp_path, layout):
    from torchvision import datasets, transforms

    pixels = np.random.default_rng(0).integers(0, 256, (4, 8, 8, 3), np.uint8)
    stored = {"last": pixels, "first": pixels.transpose(0, 3, 1, 2), "float": pixels.astype(np.float32) / 255}[layout]
    np.savez_compressed(tmp_path / "set.npz", images=stored, labels=np.array([0, 0, 1, 2]), classes=list(INDICES))
    for number, (image, label) in enumerate(zip(pixels, ["cat", "cat", "chèvre", "dog"], strict=True)):
        (tmp_path / "val" / label).mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(tmp_path / "val" / label / f"{number}.png")
    dataset = datasets.ImageFolder(tmp_path / "val", transforms.ToTensor() if layout == "float" else None)
    assert (
        len({prepared(each, (3, 5, 5)).fingerprint for each in (tmp_path / "set.npz", tmp_path / "val", dataset)}) == 1
    )


def test_normalised_arrays_and_pickles_are_refused(tmp_path):
    np.savez(tmp_path / "normalised.npz", x=np.full((3, 8, 8), -0.4), y=np.arange(3))
    np.savez(tmp_path / "pickled.npz", x=np.zeros((2, 8, 8)), y=np.array([{}, {}]))
    for name, message in (("normalised", "preprocess"), ("pickled", "cannot be read")):
        with pytest.raises(DoubtscopeError, match=message):
            prepared(tmp_path / f"{name}.npz")


@pytest.mark.parametrize(("limits", "message"), [((3, 10**9), "more than 3 files"), ((100, 10**6), "unpacks to more")])
def test_an_archive_past_a_limit_is_refused_unread(limits, message):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for number in range(4):
            archive.writestr(f"{number}.png", bytes(10**6))
    with pytest.raises(DoubtscopeError, match=message):
        zip_members(file, "big.zip", Limits(*limits))


def test_memory_does_not_grow_with_the_set(tmp_path):
    np.savez_compressed(tmp_path / "big.npz", images=np.zeros((600, 3, 128, 128), np.uint8))
    tracemalloc.start()
    data = prepared(tmp_path / "big.npz", (3, 128, 128), 600)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 600 * 3 * 128 * 128 / 10
    assert data.take([599]).images.equal(torch.zeros(1, 3, 128, 128))


@pytest.mark.parametrize(
    ("labels", "classes", "named", "expected"),
    [
        (["dog", "Polar_Bear"], ("polar bear", "cat", "dog"), True, {"Polar_Bear": 0, "dog": 2}),
        (["2", "10.0"], tuple("abcdefghijk"), False, {"10.0": 10, "2": 2}),
        (["b", "C", "a"], ("0", "1", "2"), False, {"C": 0, "a": 1, "b": 2}),
        (["1", "2"], ("2", "1"), True, {"1": 1, "2": 0}),
        (["a", "b"], ("0", "1", "2"), False, "3 classes without names.*Check the number of classes"),
        (["cat", "cow"], ("cat", "dog"), True, "no class named 'cow'"),
        (["0", "1"], ("1", "2", "3"), True, "no class named '0'"),
        (["crane"], ("crane", "crane"), True, "several classes"),
    ],
)
def test_matching_labels(labels, classes, named, expected):
    if isinstance(expected, dict):
        assert match_labels(labels, classes, named).indices == expected
    else:
        with pytest.raises(DoubtscopeError, match=expected):
            match_labels(labels, classes, named)
