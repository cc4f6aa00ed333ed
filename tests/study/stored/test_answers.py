import json
import shutil

import numpy as np
import pytest
import torch
from PIL import Image

from core import DoubtscopeError, audit, compare, evaluate, load_dataset, load_model, read_answers, wrap, write_images
from core.runtime.folders import ROOT
from core.runtime.progress import progress
from core.study.stored.answers import read_folder

SETTINGS = {"foreign": "letters-sample", "near": "fashion-mnist-sample", "images": 100, "quick": True, "seed": 3}
GREY = {"size": (1, 32, 32), "classes": 10}


@pytest.fixture(scope="module")
def classify():
    """Three nearest-mean classifiers in float64, so that an answer does not depend on its batch."""
    sample = load_dataset("mnist-sample")
    parts = zip(sample.images.flatten(1).double().chunk(3), sample.labels.chunk(3), strict=True)
    means = torch.stack([torch.stack([x[y == label].mean(0) for label in range(10)]) for x, y in parts])
    return lambda images: (
        (-2 * torch.cdist(torch.as_tensor(images).flatten(1).double()[None], means)).softmax(2).float()
    )


def entries(folder):
    return json.loads((folder / "manifest.json").read_text())["files"]


def answer(folder, classify, into="answers"):
    """What the README tells another program to do, with no library for the images."""
    (folder / into).mkdir(exist_ok=True)
    for entry in entries(folder):
        images = np.frombuffer((folder / entry["images"]).read_bytes()[128:], "<f4").reshape(entry["count"], 1, 32, 32)
        np.save(folder / entry["answer"].replace("answers", into), classify(torch.tensor(images)).numpy())
    return sorted((folder / into).iterdir())


def read(folder, skip_check=False):
    return read_folder(folder, "mine", skip_check, progress)


@pytest.fixture(scope="module")
def answered(classify, tmp_path_factory):
    folder = write_images("mnist-sample", tmp_path_factory.mktemp("exchange"), **GREY, **SETTINGS)
    answer(folder, classify)
    return folder


@pytest.fixture
def folder(answered, tmp_path):
    return shutil.copytree(answered, tmp_path / "copy")


@pytest.fixture(scope="module")
def direct(classify, tmp_path_factory):
    model = wrap(classify, GREY["size"], name="mine")
    return audit(model, "mnist-sample", tmp_path_factory.mktemp("direct"), **SETTINGS)


def test_answers_give_exactly_the_study_of_a_direct_run(answered, direct, tmp_path):
    study = read_answers(answered, tmp_path, name="mine", per_image=True)
    assert study.plan.conditions == direct.plan.conditions
    for condition in direct.plan.conditions:
        torch.testing.assert_close(study.record(condition), direct.record(condition), rtol=0, atol=0)
    assert study.rows("verdicts") == direct.rows("verdicts")
    assert "undecided" not in set(study.verdicts["verdict"])
    assert (tmp_path / "curves.csv").read_text() == (direct.folder / "curves.csv").read_text()
    assert "Another program answered" in (tmp_path / "report.html").read_text("utf-8")


def test_pictures_and_csv_answers_give_the_same_verdicts_from_the_commands(classify, direct, run, tmp_path):
    options = "--data mnist-sample --foreign letters-sample --near fashion-mnist-sample --images 100 --quick --seed 3"
    status, _, err = run(
        "write-images", *options.split(), "--size", 32, "--classes", 10, "--format", "png", "--out", "x"
    )
    assert status == 0 and "will take at most" in err
    for entry in entries(tmp_path / "x"):
        paths = sorted((tmp_path / "x" / entry["images"]).iterdir())
        probs = classify(np.stack([np.asarray(Image.open(path)) for path in paths]) / 255)
        lines = [
            [path.name, draw, *row] for draw in range(3) for path, row in zip(paths, probs[draw].tolist(), strict=True)
        ]
        text = "\n".join(",".join(map(str, line)) for line in (["file", "draw", *range(10)], *lines))
        (tmp_path / "x" / f"{entry['answer']}.csv").write_text(text)
    status, out, _ = run("read-answers", "x", "--out", "study")
    printed = [line.split()[-1] for line in out.splitlines() if line.startswith("H")]
    assert status == 0 and printed == [row["verdict"] for row in direct.rows("verdicts", measure="variance")]


def test_answers_are_a_method_beside_others(folder, direct):
    answer(folder, lambda images: torch.ones(1), "broken")
    result = evaluate({"outside": folder, "direct": direct, "broken": folder / "broken", "array": torch.eye(2)})
    assert result.table.loc["outside"].equals(result.table.loc["direct"].rename("outside"))
    assert {"leak_h6", "auroc_near_noisy"} <= set(result.table) and list(result.failures) == ["broken", "array"]


def test_answers_are_a_method_beside_a_function(answered, classify, tmp_path):
    methods = {"outside": answered / "answers", "here": wrap(classify, GREY["size"])}
    table = compare(methods, "mnist-sample", tmp_path, **SETTINGS).table.drop(columns="milliseconds")
    assert len(table) == 2 and len(table.drop_duplicates()) == 1 and "leak_h6" in table


def test_a_folder_that_an_earlier_release_wrote_is_still_read(tmp_path):
    study = read_answers(shutil.copytree(ROOT / "tests/stored/answers/1", tmp_path / "x"), tmp_path / "study")
    assert study.classes == ("dark", "light") and study.mean(study.plan.conditions[0], "accuracy", "variance")[0] == 1


SPOILERS = {
    "other answers in": lambda probs: probs[:, ::-1],
    "other answers in ": lambda probs: probs**2 / (probs**2).sum(2, keepdims=True),
    "has 107 rows for 108 images": lambda probs: probs[:, :-1],
    "draws must come first": lambda probs: probs.swapaxes(0, 1),
    "has 1 draws": lambda probs: probs[0],
    "has 9 classes": lambda probs: probs[..., 1:],
    "NaN": lambda probs: probs * np.nan,
}


@pytest.mark.parametrize("words", SPOILERS)
def test_one_reordered_stale_or_partial_answer_is_named(words, folder):
    path = sorted((folder / "answers").iterdir())[1]
    np.save(path, SPOILERS[words](np.load(path)))
    with pytest.raises(DoubtscopeError, match=f"^mine: .*{words}") as error:
        read(folder)
    assert path.name in str(error.value)


def test_answers_under_each_others_names_are_named(folder):
    first, second = sorted((folder / "answers").iterdir())[3:5]
    contents = first.read_bytes(), second.read_bytes()
    second.write_bytes(contents[0]), first.write_bytes(contents[1])
    with pytest.raises(DoubtscopeError, match=f"{first.name}.*{second.name}"):
        read(folder)


def test_missing_answers_and_those_for_other_images_are_named(folder, tmp_path):
    other = write_images("mnist-sample", tmp_path / "other", **GREY, **SETTINGS | {"seed": 4})
    shutil.copytree(folder / "answers", other / "answers", dirs_exist_ok=True)
    with pytest.raises(DoubtscopeError, match="named for other images"):
        read(other)
    (path := sorted((folder / "answers").iterdir())[5]).unlink()
    with pytest.raises(DoubtscopeError, match=rf"1 of \d+ answers are missing.*{path.stem}"):
        read(folder)


def test_a_loader_that_shuffles_and_classes_in_another_order_are_caught(folder, classify):
    generator = torch.Generator().manual_seed(0)
    answer(folder, lambda images: classify(images[torch.randperm(len(images), generator=generator)]))
    with pytest.raises(DoubtscopeError, match="out of order"):
        read(folder)
    assert read(folder, skip_check=True).plan.draws == 3
    answer(folder, lambda images: classify(images)[..., [1, 0, 3, 2, 4, 5, 6, 7, 8, 9]])
    with pytest.raises(DoubtscopeError, match="classes in another order"):
        read(folder)


@pytest.mark.parametrize("draws", [1, 5])
def test_random_draws_pass_the_check_and_hide_no_reordering(draws, folder):
    model, seeds = load_model("mnist-thesis", "cpu"), iter(range(100))
    paths = answer(folder, lambda images: model.predict(images, draws, seed=next(seeds)))
    assert read(folder).plan.draws == draws
    np.save(paths[2], np.load(paths[2])[:, ::-1])
    with pytest.raises(DoubtscopeError, match=paths[2].name):
        read(folder)


def test_the_size_is_stated_truly_and_before_anything_is_written(tmp_path):
    out, said = tmp_path / "new/x", []
    with pytest.raises(DoubtscopeError, match=r"images of 1x32x32 will take about \d+ MB.*--max-gb 1"):
        write_images("mnist-sample", out, **GREY, **SETTINGS, max_gb=0.001)
    assert not out.parent.exists()
    write_images("mnist-sample", out, **GREY, **SETTINGS, say=said.append)
    written = sum(path.stat().st_size for path in (out / "images").iterdir())
    assert float(said[-2].split()[-2]) == pytest.approx(written / 1e6, abs=1)


def test_the_same_call_finishes_a_folder_and_another_leaves_it_alone(folder):
    path = folder / entries(folder)[4]["images"]
    content = path.read_bytes()
    path.unlink()
    write_images("mnist-sample", folder, **GREY, **SETTINGS)
    assert path.read_bytes() == content and read(folder).plan.draws == 3
    with pytest.raises(DoubtscopeError, match="holds other images"):
        write_images("mnist-sample", folder, size=28, classes=10, **SETTINGS)


def test_images_without_labels_or_foreign_sets(classify, digits, tmp_path):
    answer(write_images(digits[:5], tmp_path, **GREY, shifts="box", quick=True), classify)
    assert set(read(tmp_path).study(None).verdicts["verdict"]) == {"undecided"}


def test_an_own_shift_reaches_the_images_and_the_report(classify, tmp_path):
    shifts = {"dim": (lambda images, level: images * (1 - level), [0, 0.5])}
    folder = write_images("mnist-sample", tmp_path / "x", **GREY, foreign="letters-sample", images=20, shifts=shifts)
    answer(folder, classify)
    assert (
        np.load(next(folder.glob("images/*-dim-*"))).sum() < 0.8 * np.load(folder / entries(folder)[0]["images"]).sum()
    )
    assert "dim" in set(read_answers(folder, tmp_path / "study").curves["shift"])
