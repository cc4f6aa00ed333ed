import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from PIL import Image
from torch import nn

from benchmarks.peers import plain_lenet
from core import DoubtscopeError, audit, export, guard, load_dataset, load_guard, load_image, load_model, wrap
from core.study import exports
from core.study.storage import open_study

STORED = Path(__file__).parents[2] / "stored"
QUIET = {"shifts": [], "say": str}
DIGITS = load_dataset("mnist-sample")


def pair(count):
    return DIGITS.images[:count], DIGITS.labels[:count]


def module_of(model):
    """A user's module, and its preprocessing."""
    return plain_lenet(model.weights(1)), model.standardise


@pytest.fixture(scope="module")
def check(model):
    return guard(model, pair(400), **QUIET)


@pytest.fixture(scope="module")
def module_guard(model, tmp_path_factory):
    network, preprocess = module_of(model)
    named = DIGITS.images[:120], [f"digit {label}" for label in DIGITS.labels[:120].tolist()]
    path = tmp_path_factory.mktemp("guard") / "guard.json"
    return guard(wrap(network, preprocess=preprocess, device="cpu"), named, 0.1, draws=3, out=path, **QUIET), path


def same(first, second):
    assert first.reading == second.reading
    for name in ("label", "accepted", "plausible", "aleatoric", "epistemic"):
        torch.testing.assert_close(getattr(first, name), getattr(second, name), atol=1e-5, rtol=0)


def test_the_command_states_both_promises_and_predict_keeps_them(run, project):
    options = "--model", "mnist-shift-aware"
    shifts = "--shifts", "box,blend", "--foreign", project / "other"
    status, out, err = run("guard", *options, "--data", project / "val", "--risk", 0.05, *shifts)
    assert status == 0, err
    assert "% of images; of those at most 5% are wrong, at 95% confidence" in out and "at least 90% of images" in out
    assert "% of your foreign set 1" in out.splitlines()[-1]
    rows = [line.split() for line in out.splitlines()[4:-1]]
    assert [row[0] for row in rows] == ["clean", *["box"] * 3, *["blend"] * 3, "other"]
    assert float(rows[0][3][:-1]) > 85 and float(rows[-1][3][:-1]) < 70 and rows[6][-2:] == ["risk,", "coverage"]
    assert not any(name in Path("guard.json").read_text() for name in (".png", project.name, "other"))

    files = [min(project.glob("val/7/*")), "shirt.png"]
    Image.fromarray(load_dataset("fashion-mnist-sample").pixels[0]).save("shirt.png")
    status, out, _ = run("predict", *files, *options, "--guard", "guard.json", "--json")
    lines = [json.loads(line) for line in out.splitlines()]
    answers = load_guard("guard.json", "mnist-shift-aware")(files)
    assert [line["accepted"] for line in lines] == answers.accepted.tolist() == [True, False]
    assert [line["reading"] for line in lines] == answers.reading and lines[0]["plausible"] == ["7"]
    status, out, err = run("predict", *files, *options, "--guard", "guard.json")
    assert out.split()[6:9] == ["accepted", "plausible", "reading"] and "at most 5% are wrong" in err

    for arguments, words in {
        ("predict", files[0], "--guard", "guard.json"): "set for other weights",
        ("predict", files[0], *options, "--guard", "guard.json", "--seed", 3): "holds for --seed 0",
        ("guard", *options): "already exists",
        ("guard", "--out", "new.json", "--risk", 2): "The risk must be",
        ("guard", "--out", "new.json", "--data", project / "other"): "needs labels",
        ("guard", "--out", "new.json", "--images", 50): "A risk of 2% needs about",
    }.items():
        status, _, err = run(*arguments)
        assert status == 2 and words in err.splitlines()[-1]
    assert not Path("new.json").exists()


def test_copies_of_an_image_count_once(model):
    images, labels = pair(40)
    with pytest.raises(DoubtscopeError, match="With these 40,"):
        guard(model, (images.repeat(10, 1, 1, 1), labels.repeat(10)), **QUIET)


def test_images_that_trained_the_model_are_left_out():
    model = load_model(STORED / "3/model.safetensors", "cpu")
    unseen = 1000 - len(model.card.lineage.seen)
    assert unseen < 1000
    for data in ("mnist-sample", pair(1000)):
        assert guard(model, data, 0.95, draws=2, skip_check=True, **QUIET).promise.images == unseen


def test_labels_that_do_not_fit_stop_it(model):
    with pytest.raises(DoubtscopeError, match="Clean accuracy is"):
        guard(model, (DIGITS.images[:60], DIGITS.labels[61:121]), 0.9, **QUIET)


def test_every_source_of_images_gets_the_same_answers(check, model, project):
    files = sorted(project.glob("other/*.png"))[:3]
    expected = check(torch.stack([load_image(file, model) for file in files]))
    for source in (files, [*map(str, files)], [file.read_bytes() for file in files], [*map(Image.open, files)]):
        same(check(source), expected)
    for source in (files[0], files[0].read_bytes(), Image.open(files[0]), load_image(files[0], model)):
        same(check(source), check(files[:1]))
    in_folder = check(project / "other")
    assert in_folder.aleatoric[in_folder.names.index(files[1].name)] == pytest.approx(
        float(expected.aleatoric[1]), abs=1e-5
    )
    loader = torch.utils.data.DataLoader(torch.utils.data.TensorDataset(*pair(5)), batch_size=2)
    for source in (
        DIGITS.take(list(range(5))),
        DIGITS.pixels[:5],
        DIGITS.images[:5, 0],
        DIGITS.images[:5].numpy(),
        pair(5),
        loader,
    ):
        same(check(source), check(DIGITS.images[:5]))
    assert check(DIGITS.pixels[0]).label.tolist() == DIGITS.labels[:1].tolist()
    assert check(DIGITS.images[:0]).plausible.shape == (0, 10)


def test_an_unreadable_picture_is_named_and_not_passed_over(check, project):
    with pytest.raises(DoubtscopeError, match=r"broken\.png: The file is not an image"):
        check(project / "val")
    with pytest.raises(DoubtscopeError, match=r"nowhere\.png.*does not exist"):
        check("nowhere.png")


def test_an_answer_does_not_depend_on_the_images_place(check, module_guard):
    images = torch.cat([DIGITS.images[:10], load_dataset("letters-sample").images[:20]])
    for each in (check, module_guard[0]):
        together, backwards = each(images), each(images.flip(0))
        assert together.accepted.any() and not together.accepted.all()
        assert together.reading == backwards.reading[::-1] and together.accepted.equal(backwards.accepted.flip(0))
        assert float(each(images[17]).epistemic) == pytest.approx(float(together.epistemic[17]), abs=1e-6)


def test_a_module_gets_its_size_names_and_readings_from_the_file(model, module_guard):
    (made, path), (network, preprocess) = module_guard, module_of(model)
    network[0].extra_repr = lambda: "as a later torch prints it"
    opened = load_guard(path, wrap(network, preprocess=lambda images: preprocess(images) * (1 + 1e-6), device="cpu"))
    images = load_dataset("letters-sample").images[:40]
    same(opened(images), made(images))
    assert opened.classes[3] == "digit 3" and {"sure", "ambiguous"} <= set(opened(images).reading)


def test_any_other_module_is_refused(model, module_guard):
    (network, preprocess), (nudged, _) = module_of(model), module_of(model)
    nudged[0].weight.data[0, 0, 0, 0] += 1e-6
    for other, words in {
        wrap(nudged, preprocess=preprocess): "other weights",
        wrap(network): "its preprocessing",
        wrap(network, preprocess=lambda images: preprocess(images.flip(3))): "its preprocessing",
        wrap(nn.Sequential(network, nn.Dropout(0.1)), preprocess=preprocess): "its way of drawing",
        wrap(network, 28, preprocess): "at 1x32x32",
        wrap(network, preprocess=preprocess, classes=list("abcdefghij")): "other names",
    }.items():
        with pytest.raises(DoubtscopeError, match=words):
            load_guard(module_guard[1], other)


def test_a_damaged_file_gets_one_line(check, model, tmp_path):
    text = check.save(path := tmp_path / "guard.json").read_text()
    edits = ('"risk": 0.02', '"risk": 0.01'), ('"rule"', '"rules"'), ('"format_version": 1', '"format_version": []')
    for content in (text[:300], "", "[]", "{}", '{"guard": 3}', "[" * 10**5, *(text.replace(*each) for each in edits)):
        path.write_text(content)
        with pytest.raises(DoubtscopeError, match="is damaged or was edited"):
            load_guard(path, model)
    path.write_text(text.replace('"format_version": 1', '"format_version": 2'))
    with pytest.raises(DoubtscopeError, match="newer Doubtscope"):
        load_guard(path, model)
    path.write_text(json.dumps(json.loads(text), sort_keys=True), encoding="utf-16")  # As another program may keep it.
    assert load_guard(path, model).rule == check.rule


def study_of(model, data, folder, **options):
    return audit(model, data, folder, quick=True, shifts="box", say=str, **options).folder / "threshold.json"


def test_a_studys_threshold_file_is_the_guard_that_its_images_set(model, tmp_path):
    images, labels = pair(100)
    path = study_of(model, (torch.cat([images, images[:20]]), torch.cat([labels, labels[:20]])), tmp_path / "study")
    opened, document = load_guard(path, model), json.loads(path.read_text())
    assert document["refuse_above"] == document["scores"][document["score"]]["refuse_above"]
    assert opened.promise.images == 100 and 0.03 < opened.promise.risk < 0.08 and opened.draws == 5
    assert f"at most {100 * opened.promise.risk:g}% are wrong" in document["guard"]["statement"]
    outcome = opened(DIGITS.images[100:])
    assert outcome.accepted.float().mean() > 0.7
    assert (outcome.label != DIGITS.labels[100:])[outcome.accepted].float().mean() < opened.promise.risk


def test_a_study_that_promises_nothing_names_the_command(model, tmp_path):
    paths = {"no labels": study_of(model, DIGITS.images[:4], tmp_path / "bare")}
    for words, folder in {"An earlier Doubtscope": STORED / "3/study", "promises nothing": STORED / "2/study"}.items():
        paths[words] = tmp_path / f"{words}.json"
        paths[words].write_text(
            exports.threshold_json(open_study(shutil.copytree(folder, tmp_path / words)), ["variance"])
        )
    for words, path in paths.items():
        with pytest.raises(DoubtscopeError, match=f"{words}.*doubtscope guard --model"):
            load_guard(path, model)


@pytest.mark.parametrize("kind", ["model", "module"])
def test_stored_guards_open_and_answer_as_they_did(kind):
    model = load_model(STORED / "3/model.safetensors", "cpu")
    network, preprocess = plain_lenet(model.backbone().weights), model.standardise
    opened = load_guard(STORED / f"guards/1/{kind}.json", model if kind == "model" else wrap(network, None, preprocess))
    answers, expected = opened(DIGITS.images[:20]), json.loads((STORED / "guards/1/answers.json").read_text())[kind]
    assert [answers.accepted.tolist(), answers.plausible.sum(1).tolist(), answers.reading] == expected


def test_a_normalised_tensor_is_refused_as_an_array_is(check):
    images = DIGITS.images[:4]
    for each in (2 * images - 1, (images - 0.13) / 0.31, (2 * images - 1).numpy(), 2 * images[0] - 1):
        with pytest.raises(DoubtscopeError, match="leave normalising"):
            check(each)
    assert check(1.02 * images - 0.01).label.equal(check(images).label)


def test_three_grey_images_never_get_one_answer(check, colour_model):
    grey, colour = DIGITS.images[:4, 0], replace(check, model=colour_model)
    for asked, images in ((check, grey[:3]), (check, grey[:3].numpy()), (colour, grey), (colour, grey[:2].numpy())):
        with pytest.raises(DoubtscopeError, match="one picture or several grey ones"):
            asked(images)
    assert [len(check(each).label) for each in (grey[:1], grey[:2], grey[:3, None], grey)] == [1, 2, 3, 4]
    assert len(colour(load_dataset("cifar10-sample").images[0]).label) == 1


def test_only_a_guards_file_is_replaced(check, model, tmp_path):
    text = check.save(check.save(path := tmp_path / "guard.json")).read_text()
    for content in (b"\x80\xff", b"3", b'{"guard": 3}', json.dumps(json.loads(text) | {"score": "total"}).encode()):
        path.write_bytes(content)
        for write in (check.save, lambda out: guard(model, out=out), lambda out: export(model, check, out)):
            with pytest.raises(DoubtscopeError, match="exists, and"):
                write(path)
        assert path.read_bytes() == content
    assert check.save(path, force=True).read_text() == text
