"""The same labelled images in every container that users have, and the splits and indices that those state."""

import io
import pickle
import subprocess
import sys
import zipfile

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image
from torch.utils.data import ConcatDataset, DataLoader, IterableDataset, Subset, SubsetRandomSampler, TensorDataset
from torchvision.datasets import ImageFolder

from core import DoubtscopeError, load_dataset
from core.data.containers.arrays import is_pair
from core.data.containers.listings import list_images
from core.data.labels import classes_for_training, match_labels
from core.data.own import Surveyed
from core.runtime.folders import ROOT

PIXELS = np.random.default_rng(0).integers(0, 256, (6, 8, 8), np.uint8)
LABELS = np.array([2, 0, 1, 1, 0, 2])
NAMES = ("zebra", "chèvre", "ant")
TENSORS = torch.tensor(PIXELS)[:, None] / 255


def write(root, names):
    for number, name in enumerate(names):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(PIXELS[number % 6]).save(root / name)
    return root


def contents(source):
    """Each image's label, in the order of PIXELS."""
    listing = list_images(source)
    data = Surveyed.of(listing).prepare("own", (1, 8, 8), 100)
    places = [next(place for place in range(6) if image.equal(TENSORS[place])) for image in data.images]
    labels = dict(zip(listing.names, listing.labels or [None] * 6, strict=False))
    return [labels[name] for _, name in sorted(zip(places, data.files, strict=True))]


class Stream(IterableDataset):
    def __iter__(self):
        return zip(TENSORS, LABELS, strict=True)


def as_dict(batch):
    return {"pixel_values": torch.stack([image for image, _ in batch]), "labels": [label for _, label in batch]}


PAIRS = TensorDataset(TENSORS, torch.tensor(LABELS))


@pytest.mark.parametrize(
    "source",
    [
        (PIXELS, LABELS),
        [TENSORS, LABELS.tolist()],
        (PIXELS.astype(np.float32), LABELS.astype(float)),
        (TENSORS.half(), torch.eye(3)[LABELS]),
        (PIXELS[..., None].repeat(3, 3) * (1 / 255), LABELS[:, None]),
        (torch.tensor(PIXELS[..., None].repeat(3, 3)), LABELS),
        (PIXELS.astype(np.uint16) * 257, LABELS),
        TensorDataset(TENSORS, torch.eye(3)[LABELS]),
        DataLoader(PAIRS, 4, shuffle=True, drop_last=True),
        DataLoader(PAIRS, 4, collate_fn=as_dict),
        DataLoader(Stream(), 4),
        [{"image": Image.fromarray(pixels), "label": label} for pixels, label in zip(PIXELS, LABELS, strict=True)],
    ],
)
def test_arrays_data_sets_and_loaders(source):
    assert contents(source) == list("201102")


def test_images_alone_a_sampler_and_doubtscopes_own_set():
    assert contents(TENSORS) == contents(PIXELS) == contents(list(TENSORS)) == [None] * 6
    state = torch.get_rng_state()
    assert contents(DataLoader(PAIRS, 2, sampler=SubsetRandomSampler([5, 1, 2]))) == list("012")
    assert torch.get_rng_state().equal(state)
    clothes = load_dataset("fashion-mnist-sample").take([0, 1, 2])
    listing = list_images(clothes)
    assert [listing.stated[label] for label in listing.labels] == clothes.labels.tolist()
    assert listing.read(2).equal(clothes.images[2])


def test_stated_indices_are_kept(tmp_path):
    named = TensorDataset(*PAIRS.tensors)
    named.classes, named.targets = list(NAMES), LABELS
    np.savez(tmp_path / "set.npz", images=PIXELS, labels=np.eye(3)[LABELS], classes=NAMES)
    write(tmp_path, [f"{number}.png" for number in range(6)])
    rows = {"file": [f"{number}.png" for number in range(6)], "name": np.array(NAMES)[LABELS]}
    pd.DataFrame(rows | {"label": LABELS}).to_csv(tmp_path / "zero.csv")
    pd.DataFrame(rows | {"class_id": LABELS + 1}).to_csv(tmp_path / "one.csv")
    for source in (Subset(named, range(6)), *(tmp_path / name for name in ("set.npz", "zero.csv", "one.csv"))):
        listing = list_images(source)
        for match in (
            classes_for_training(listing.labels, listing.stated),
            match_labels(listing.labels, ("0", "1", "2"), False, listing.stated),
        ):
            assert ([match.indices[label] for label in listing.labels], match.classes) == (LABELS.tolist(), NAMES)


def test_labels_that_a_data_set_transforms_lose_its_names():
    shifted = TensorDataset(TENSORS, torch.tensor((LABELS + 1) % 3))
    shifted.classes, shifted.targets = list(NAMES), LABELS
    assert contents(shifted) == list("012210")


@pytest.mark.parametrize(
    ("labels", "classes"),
    [
        ([*map(str, range(12))], tuple(map(str, range(12)))),
        (["0", "1", "3"], ("0", "1", "2", "3")),
        (["10", "9", "9.0"], ("9", "10")),
        (["cat", "Cat", "cat", "polar_bear", "Polar bear"], ("Polar bear", "cat")),
        (["a", "A"], ("A", "a")),
    ],
)
def test_the_classes_that_training_makes(labels, classes):
    assert classes_for_training(labels, {}).classes == classes


@pytest.mark.parametrize(
    ("head", "line"),
    [
        ("filename,x,y,w,h,digit", "train/{id}.png,{row},1{row},8,8,{label}"),
        ("filename,x,y,w,h,number", "train/{id}.png,{row},1{row},8,8,{label}"),
        (",file,kind", "{row},train/{id}.png,{label}"),
        (",Unnamed: 0,id,label", "{row},{row},{id},{label}"),
        ("image_id,has_cactus", "{id}.png,{label}"),
        ("id,label\n,units", "{id}.0,{label}"),
        ("x,y", "train/{id},{label}"),
        ("image,label_0,label_1,label_2", "{id},{one_hot}"),
    ],
)
def test_the_label_column_and_kaggles_ids(tmp_path, head, line):
    ids = [3, 5, 0, 4, 1, 2]
    write(tmp_path, [f"train/{each}.png" for each in ids])
    write(tmp_path, [f"test/{each}.png" for each in range(6)])
    rows = [
        line.format(row=row, id=ids[row], label=label, one_hot=",".join(map(str, np.eye(3)[label])))
        for row, label in enumerate(LABELS)
    ]
    (tmp_path / "train.csv").write_text("\n".join([head, *rows]))
    assert contents(tmp_path / "train.csv") == list("201102")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_excels_encodings_and_missing_labels(tmp_path, encoding):
    write(tmp_path, ["é.png", "b.png", "c.png", "d.png"])
    text = "file;label\r\né.png;chèvre\r\nb.png;Möwe\r\nc.png;NA\r\nd.png;#N/A\r\n"
    (tmp_path / "list.csv").write_bytes(text.encode(encoding))
    assert contents(tmp_path / "list.csv") == ["chèvre", "Möwe"]
    assert list_images(tmp_path / "list.csv").skipped == [("c.png", "It has no label."), ("d.png", "It has no label.")]


def test_a_zip_from_windows(tmp_path):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name in ("chXvre/a.png", "cat/b.png"):
            archive.writestr(name, b"")
    (tmp_path / "set.zip").write_bytes(file.getvalue().replace(b"chXvre", "chèvre".encode("cp850")))
    assert list_images(tmp_path / "set.zip").labels == ["cat", "chèvre"]


@pytest.mark.parametrize(
    ("folders", "held_out", "labels"),
    [
        ("train/a train/b val/a val/b", "validation", "a b"),
        ("x/y/Training/a x/y/Training/b x/y/DEV/a x/y/Testing/b", "test", "b"),
        ("seg_train/seg_train/a seg_test/seg_test/a seg_test/seg_test/b seg_pred/seg_pred", "test", "a b"),
        ("train_set/a train_set/b ValidSet/a test/unknown", "validation", "a"),
        ("a/train a/test b/train b/test", "test", "a b"),
        ("train test1", "test", ""),
        ("car plane train", None, "car plane train"),
        ("car test train", None, "car test train"),
        ("bullet_train freight_train", None, "bullet_train freight_train"),
        ("outer/train/a outer/train/b", None, "a b"),
    ],
)
@pytest.mark.parametrize("zipped", [False, True])
def test_split_folders(tmp_path, folders, held_out, labels, zipped):
    source = write(tmp_path / "root", [f"{folder}/1.png" for folder in folders.split()])
    if zipped:
        zipfile.main(["-c", str(tmp_path / "root.zip"), str(source)])
    listing = list_images(tmp_path / "root.zip" if zipped else source)
    assert listing.labels == (labels.split() or None)
    assert listing.title.partition(" ")[2] == (f"({held_out} split)" if held_out else "")


def test_a_folder_that_may_be_a_split_or_a_class_is_refused(tmp_path):
    write(tmp_path, [f"{folder}/1.png" for folder in ("train/a", "train/b", "rest/a", "rest/b")])
    with pytest.raises(DoubtscopeError, match="train may be a split or a class"):
        list_images(tmp_path)


@pytest.mark.parametrize(
    ("heading", "cells"), [("Split", "train train train VAL VAL train"), ("is_valid", "0 0 0 1 1 0")]
)
def test_a_split_column(tmp_path, heading, cells):
    names = [f"{number}.png" for number in range(6)]
    pd.DataFrame({"file": names, "kind": LABELS, heading: cells.split()}).to_csv(write(tmp_path, names) / "list.csv")
    listing = list_images(tmp_path / "list.csv")
    assert (listing.names, listing.labels) == (["3.png", "4.png"], ["1", "0"])
    assert "The validation split is used, and not the 4 training images." in listing.notes


@pytest.mark.parametrize("out", ["", "audit/", "a/deep/"])
def test_a_studys_own_files_are_not_data(tmp_path, out):
    write(tmp_path, ["a/1.png", "b/2.png", f"{out}setup-check.png"])
    for name in ("study.json", "report.html", "conditions/clean.safetensors"):
        (tmp_path / out / name).parent.mkdir(exist_ok=True)
        (tmp_path / out / name).touch()
    listing = list_images(tmp_path)
    assert (listing.names, listing.skipped) == (["a/1.png", "b/2.png"], [])


def test_a_killed_process_leaves_no_pixels_behind(tmp_path, monkeypatch):
    code = (
        "import os, numpy; from core.data.containers.listings import list_images; from core.data.own import Surveyed;"
        "data = Surveyed.of(list_images(numpy.ones((9, 99, 99)))).prepare('own', (1, 99, 99), 9); os._exit(9)"
    )
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    assert subprocess.run([sys.executable, "-c", code], cwd=ROOT).returncode == 9
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == []


def test_a_pickled_set_outlives_the_original():
    data = Surveyed.of(list_images(TENSORS)).prepare("own", (1, 8, 8), 6)
    sent, images, fingerprint = pickle.dumps(data), data.images, data.fingerprint
    del data
    assert pickle.loads(sent).images.equal(images) and pickle.loads(sent).fingerprint == fingerprint


def table(root, head, *cells):
    """A CSV with a row for each of the files 0.png, 1.png and so on."""
    write(root, [f"{row}.png" for row in range(len(cells))])
    lines = [head, *(f"{row}.png,{cell}" for row, cell in enumerate(cells))]
    (root / "list.csv").write_text("\n".join(lines), encoding="utf-8")
    return root / "list.csv"


@pytest.mark.parametrize(
    "lines",
    [
        ("file,species,truncated,occluded", "cat,0,0", "dog,1,0", "cat,0,1"),
        ("file,diagnosis,male,female", "flu,1,0", "flu,0,1", "cold,0,1"),
        ("file,blurred,dark", "0,0", "0,0", "0,1"),
    ],
)
def test_flags_are_not_taken_for_one_hot_labels(tmp_path, lines):
    with pytest.raises(DoubtscopeError, match="several columns"):
        list_images(table(tmp_path, *lines))


@pytest.mark.parametrize("label", ["€", "قط"])
def test_utf8_with_few_letters_beyond_ascii(tmp_path, label):
    assert list_images(table(tmp_path, "file,label", label, "b")).labels == [label, "b"]


def test_whole_numbers_with_an_exponent():
    match = classes_for_training([f"{2:.18e}", "1.0E+01", "2", "0E+00", "007"], {})
    assert match.classes == ("0", "2", "007", "10")


@pytest.mark.parametrize(
    ("files", "text"),
    [
        (["im/001.png", "im/020.png"], "id,label\n1,x\n20,y"),
        (["images/cat/1.png", "images/dog/1.png"], "file,label\ncat/1.png,x\ndog/1.png,y"),
        (["a.png", "e\u0301.png"], "file,label\na.png,x\n\u00e9.png,y"),
        (["a.png", "b.png", "c.png", "d.png"], "mask_path,image,label\nc.png,a.png,x\nd.png,b.png,y"),
        (["test/1.png", "test/2.png", "train/1.png", "train/2.png", "train/3.png"], "id,label\n1,x\n2,y\n3,z"),
    ],
)
def test_a_row_gets_its_own_image_or_none(tmp_path, files, text):
    (write(tmp_path, files) / "test.csv").write_text(text, encoding="utf-8")
    assert contents(tmp_path / "test.csv") == ["x", "y"]


def test_a_stray_picture_does_not_hide_the_splits(tmp_path):
    write(tmp_path / "one", ["a/train/1.png", "a/test/1.png", "a/cover.png", "b/train/1.png", "b/test/1.png"])
    assert list_images(tmp_path / "one").names == ["a/test/1.png", "b/test/1.png"]
    write(tmp_path / "two", ["data/train/a/1.png", "data/val/a/1.png", "docs/figure.png"])
    with pytest.raises(DoubtscopeError, match="only data has split folders"):
        list_images(tmp_path / "two", for_training=True)


def test_what_is_a_pair_of_images_and_labels():
    pictures = [Image.fromarray(pixels) for pixels in PIXELS]
    assert contents((pictures, LABELS)) == contents((list(TENSORS), LABELS.tolist())) == list("201102")
    assert contents([PAIRS[0], PAIRS[1]]) == ["2", "0"]
    assert contents(list(PIXELS[:2])) == [None, None]
    assert not any(map(is_pair, [PAIRS[0], [TENSORS, pictures], [pictures, list(PAIRS)]]))


def test_an_npz_with_a_list_of_its_labels_and_with_coordinates(tmp_path):
    np.savez(tmp_path / "set.npz", images=PIXELS, x=LABELS, y=LABELS, labels=LABELS + 1, classes=[1, 2, 3, 4])
    assert contents(tmp_path / "set.npz") == list("312213")


def test_an_image_folder_that_was_renumbered_or_relabelled(tmp_path):
    class Reversed(ImageFolder):
        def find_classes(self, directory):
            return ["a", "b"], {"a": 1, "b": 0}

    write(tmp_path, [f"{name}/{number}.png" for name in "ab" for number in range(10)])
    listing = list_images(Reversed(tmp_path))
    assert (listing.labels, listing.stated) == (["a"] * 10 + ["b"] * 10, {"b": 0, "a": 1})
    mended = ImageFolder(tmp_path)
    mended.samples[1] = mended.samples[1][0], 1
    assert list_images(mended).labels[:3] == ["0", "1", "0"]


def test_a_concatenation_still_knows_its_files(tmp_path):
    """A study recognises training images by them, whatever a transform has made of the pictures."""
    write(tmp_path, ["a/0.png", "a/1.png", "b/2.png"])
    turned = ImageFolder(tmp_path, lambda picture: picture.rotate(90))
    listing = list_images(Subset(ConcatDataset([PAIRS, Subset(turned, [2, 0])]), [7, 0, 6]))
    assert listing.labels == ["0", "2", "1"]
    assert [listing.original(0), listing.original(2)] == [(tmp_path / n).read_bytes() for n in ("a/0.png", "b/2.png")]
