"""What a study makes of a user's labels, and which images it leaves out."""

import hashlib
import io
import shutil
import zipfile
from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image, ImageOps

from core import DoubtscopeError, load_dataset, load_model, wrap
from core.analysis.settings import Settings
from core.analysis.triage import LABELS_IN_DOUBT, triage
from core.data.containers.entries import Limits
from core.data.pixels import fit
from core.data.rivals import find_rival
from core.methods.fitting import train
from core.methods.method import recipe_for
from core.study.checking import plain_probabilities, show_setup
from core.study.setup import set_up
from core.training.splits import own_data, split
from pages.widgets.triage.uploads import list_uploads
from scripts.measure_uploads import encode

DIGITS = load_dataset("mnist-sample").take(list(range(100)))
WORDS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
QUICK = recipe_for("own", "point", epochs=1)


def with_lineage(model, **changes):
    return replace(model, card=replace(model.card, lineage=replace(model.card.lineage, **changes)))


def perfect(classes, answers):
    """A network without class names, and images for which it gives these answers."""
    module = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(16, classes, bias=False))
    module[1].weight.data = 9 * torch.eye(classes, 16)
    return wrap(module), torch.eye(16)[answers].view(-1, 1, 4, 4)


def checked(model, data):
    setup, said = set_up(model, data), []
    show_setup(setup, said.append, False)
    return setup, "\n".join(said)


def write(root, places, folder="{label}", mode="L"):
    for place in places:
        path = root / folder.format(label=int(DIGITS.labels[place])) / f"{place}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(DIGITS.pixels[place]).convert(mode).save(path)
    return root


def test_stated_names_become_a_networks_own(tmp_path):
    model, images = perfect(10, DIGITS.labels)
    np.savez(tmp_path / "set.npz", images=images, labels=DIGITS.labels, classes=WORDS)
    setup, said = checked(model, tmp_path / "set.npz")
    assert (setup.model.classes, "Clean accuracy: 100.0%" in said) == (WORDS, True)


@pytest.mark.parametrize(
    ("labels", "reading"),
    [
        ([1, 2, 3, 4, 5, 6, 7, 8, 9], r"with the labels counted from 1 \(1 -> 0"),
        ([0, 1, 2, 7, 4, 5, 6, 3, 8, 9], r"with the classes in another order \(3 -> 7, 7 -> 3\)"),
        (WORDS, "with the classes in another order"),
    ],
)
def test_a_reading_that_fits_better_stops_the_study(labels, reading):
    answers = list(range(len(labels))) * 10
    model, images = perfect(10, answers)
    with pytest.raises(DoubtscopeError, match=f"but 100% {reading}"):
        checked(model, (images, [labels[answer] for answer in answers]))


def test_a_network_that_was_trained_in_alphabetical_order_is_noticed():
    model, images = perfect(10, [sorted(WORDS).index(word) for word in WORDS])
    with pytest.raises(DoubtscopeError, match="but 100% in torchvision's order"):
        checked(replace(model, names=WORDS), (images, WORDS))


def test_labels_that_only_fit_from_one_are_read_so():
    model, images = perfect(12, list(range(12)))
    assert "Clean accuracy: 100.0%" in checked(model, (images, torch.arange(1, 13)))[1]


@pytest.mark.parametrize(("classes", "accuracy"), [(2, 0.6), (10, 0.3), (100, 0.2), (1000, 0.5)])
def test_a_weak_model_has_no_rival_reading(classes, accuracy):
    generator, names = np.random.default_rng(0), [*map(str, range(classes))]
    for _ in range(10):
        labels = generator.integers(classes, size=200)
        answers = np.where(generator.random(200) < accuracy, labels, generator.integers(classes, size=200))
        indices = {str(label): int(label) for label in labels}
        assert find_rival([*map(str, labels)], answers, indices, names, {}) is None


def test_the_check_says_when_it_crops_or_searches_for_ink(model, colour_model, tmp_path):
    for place in range(3):
        Image.fromarray(DIGITS.pixels[place]).resize((56, 56 + 20 * place)).save(tmp_path / f"{place}.png")
    assert "3 pictures were searched for ink" in checked(model, tmp_path)[1]
    assert "2 images have other proportions than 32x32, and were cropped" in checked(colour_model, tmp_path)[1]


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """On the first 50 digits as files, of which it never sees five."""
    return train(write(tmp_path_factory.mktemp("digits"), range(50)), QUICK, "cpu")


def test_training_images_are_left_out_in_every_container(trained, tmp_path):
    from torchvision import datasets, transforms

    colour = write(tmp_path / "colour", range(100), mode="RGB")
    sources = (
        colour,
        shutil.make_archive(colour, "zip", colour),
        datasets.ImageFolder(colour, transforms.Compose([transforms.Resize(20), transforms.ToTensor()])),
        (DIGITS.pixels * (1 / 255), DIGITS.labels),
        (DIGITS.pixels.astype(np.uint16) * 257, DIGITS.labels),
        (DIGITS.images, DIGITS.labels),
        DIGITS,
    )
    assert [len(set_up(trained, source).data) for source in sources] == [55] * len(sources)
    assert len(set_up(trained, "mnist-sample", ["letters-sample"]).data) == 955


def test_floats_that_trained_a_model_are_known_as_files(tmp_path):
    model = train((DIGITS.images[:50], DIGITS.labels[:50]), QUICK, "cpu")
    assert len(set_up(model, write(tmp_path, range(100))).data) == 55


@pytest.mark.parametrize("kind", ["8-bit", "float", "0 or 1", "16-bit file"])
def test_a_stored_models_hashes_still_leave_its_images_out(trained, tmp_path, kind):
    """They are of the prepared image in floats, and a deep file had a scale of its own."""
    source = pixels = (DIGITS.pixels[:10] > 99).astype(np.uint8) if kind == "0 or 1" else DIGITS.pixels[:10]
    resized = [ImageOps.fit(Image.fromarray(each), (32, 32), Image.Resampling.BICUBIC) for each in pixels]
    images = torch.tensor(np.stack(resized)) / 255
    if kind == "float":
        source = torch.rand(10, 1, 28, 28, generator=torch.Generator().manual_seed(0))
        images = [fit(image, (1, 32, 32)) for image in source]
    if kind == "16-bit file":
        source = tmp_path
        for place, each in enumerate(pixels):
            deep = (each * ((4095 if place else 65535) / 255)).round().astype(np.uint16)
            Image.fromarray(deep).save(tmp_path / f"{place}.png")
    hashes = [hashlib.blake2b(image.numpy().tobytes(), digest_size=6).hexdigest() for image in images[:4]]
    assert len(set_up(with_lineage(trained, seen_hashes=hashes), source).data) == 6


def test_a_model_of_a_named_set_knows_its_images_too():
    model = train("mnist-sample", recipe_for("mnist-sample", "point", epochs=1, images=300), "cpu")
    unseen = sum(place not in model.card.lineage.seen for place in range(100))
    for source in (DIGITS, DIGITS.images, DIGITS.pixels):
        assert len(set_up(model, source).data) == unseen < 80


@pytest.mark.parametrize(
    ("held_out", "sizes", "studied"),
    [({"val": 20, "test": 10}, [50, 20, 10], 10), ({"Valid": 20}, [50, 10, 10], 10), ({"test": 20}, [45, 5, 20], 20)],
)
def test_training_and_studies_use_the_stated_splits(run, own_folders, held_out, sizes, studied):
    root, first = write(own_folders / "root/train", range(50)).parent, 50
    for name, count in held_out.items():
        write(root / name, range(first, first := first + count))
    data = own_data(root)
    parts = split(data, QUICK)[:3]
    assert [len(part) for part in parts] == sizes
    assert [{data.files[place][:6] == "train/" for place in part.pixels} for part in parts[::2]] == [{True}, {False}]
    status, _, err = run("train", "--data", root, "--method", "point", "--epochs", 1)
    assert (status, "Classes, in order: '0', '1', '2'" in err) == (0, True)
    assert len(set_up(load_model("my-root-point", "cpu"), root).data) == studied


def test_a_start_must_have_the_same_images(trained, tmp_path):
    recipe = recipe_for("own", "perturbation")
    built = train(write(tmp_path, range(50)), recipe, start=trained)
    assert built.card.lineage.seen_hashes == trained.card.lineage.seen_hashes
    with pytest.raises(DoubtscopeError, match="other images"):
        train(write(tmp_path, range(50, 60)), recipe, start=trained)


def test_what_a_start_was_taught_is_carried_through_a_chain(trained):
    data = DIGITS.images[:50], DIGITS.labels[:50]
    model = train(data, recipe_for("own", "shift-aware", epochs=1), "cpu")
    assert model.card.lineage.caveat.endswith("its disagreement on foreign images is trained in, not inferred")
    untaught = with_lineage(model, recipe=trained.card.lineage.recipe | {"images": 40})
    for method in ("last-layer", "perturbation", "attention"):
        model, untaught = (train(data, recipe_for("own", method, epochs=1), start=start) for start in (model, untaught))
        assert model.card.lineage.caveat.startswith(
            "it started from a network that saw the shifts gaussian, poisson, box, rot"
        )
        assert (untaught.card.lineage.caveat, untaught.fingerprint) == ("", model.fingerprint)
        assert plain_probabilities(model, data[0]).equal(plain_probabilities(untaught, data[0]))


def zipped(places, name):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for place in places:
            label = int(DIGITS.labels[place])
            inner = name.format(label=label, next=label + 1, place=place)
            archive.writestr(inner, encode(Image.fromarray(DIGITS.pixels[place])))
    return file


def triaged(model, uploads):
    listing = list_uploads(list(uploads.items()), Limits(2000, 10**9))
    return [row for row, _ in triage(model, listing, Settings(draws=3), lambda work, *given: work(*given), False)]


def test_triage_keeps_labels_however_they_are_packed(model):
    """Every picture shows a 7, and one of them is filed under 1."""
    wrong, *sevens = (DIGITS.labels == 7).nonzero()[:3, 0].tolist()
    loose = io.BytesIO(encode(Image.fromarray(DIGITS.pixels[wrong])))
    for uploads, labels in (
        ({"1.zip": zipped([wrong], "a.png"), "7.zip": zipped(sevens, "{place}.png")}, ["1", "7", "7"]),
        ({"a.zip": zipped([wrong], "1/a.png"), "b.zip": zipped(sevens, "set/7/{place}.png")}, ["1", "7", "7"]),
        ({"a.zip": zipped([wrong], "1/a.png")}, ["1"]),
        ({"a.zip": zipped([wrong], "1/a.png"), "loose.png": loose}, ["1", None]),
        ({"val.zip": zipped([wrong], "1/a.png"), "train.zip": zipped(sevens, "7/{place}.png")}, ["1", None, None]),
    ):
        rows = triaged(model, uploads)
        assert ([row.label for row in rows], rows[0].advice) == (labels, "relabel: sure of another class")


def test_triage_disputes_no_picture_where_the_labels_count_from_one(model):
    rows = triaged(model, {"a.zip": zipped(range(20), "{next}/{place}.png")})
    assert not any(row.advice.startswith("relabel: ") for row in rows)
    assert rows[0].advice.startswith(LABELS_IN_DOUBT) and "counted from 1" in rows[0].advice
