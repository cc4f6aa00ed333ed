import shutil
from dataclasses import replace

import pytest
import torch

from core import DoubtscopeError, audit, guard, load_dataset, load_guard, train, wrap
from core.analysis.triage import known_labels
from core.analysis.yardstick import calibrate
from core.data.containers.entries import Listing
from core.study.checking import check
from core.study.setup import set_up
from tests.test_stored import users_network

SMALL = {"quick": True, "shifts": "box", "draws": 2}


@pytest.fixture(scope="module")
def no_three():
    return train("mnist-sample", "point", hold_out=3, epochs=3, device="cpu", say=str)


def nine_outputs(without):
    """A user's network without names for its classes, which has no output for one digit."""
    whole = users_network()
    layers, kept = list(whole.modules[0]), [digit for digit in range(10) if digit != without]
    last = torch.nn.utils.skip_init(torch.nn.Linear, layers[-1].in_features, 9)
    last.load_state_dict({name: each[kept] for name, each in layers[-1].state_dict().items()})
    return wrap(torch.nn.Sequential(*layers[:-1], last), (1, 32, 32), whole.preprocess, device="cpu")


def test_a_study_takes_the_cards_class_as_a_near_set_and_says_so(no_three, tmp_path):
    lines, sample = [], load_dataset("mnist-sample")
    study = audit(no_three, out=tmp_path, say=lines.append, images=100, **SMALL)
    plan, places = study.plan, [int(name.split()[1]) for name in study.plan.files["own"]]
    assert [*map(plan.describe, plan.near)] == ["Characters (embedded sample)", "class 3 (held out)"]
    assert any("trained without this class" in line for line in lines)
    assert not set(places) & set(no_three.card.lineage.seen)
    record = study.record(plan.conditions[0])
    truth = [str(int(sample.labels[places[index]])) for index in record["image"]]
    assert [study.classes[label] for label in record["label"]] == truth


@pytest.mark.parametrize("digit", [0, 3, 9])
def test_labels_meet_the_remaining_outputs_of_a_users_network(project, digit):
    setup = set_up(nine_outputs(digit), project / "val", hold_out=digit)
    assert setup.model.classes == tuple(each for each in "0123456789" if each != str(digit))
    assert check(setup).accuracy > 0.95
    assert setup.near == [each.name for each in setup.foreign] == ["near-1"]


def test_a_small_class_is_named_and_left_out_of_the_verdicts(project, tmp_path):
    options = {"near": project / "other", "hold_out": "3", "say": str}
    study = audit(nine_outputs(3), project / "val", tmp_path, **options, **SMALL)
    (verdict,) = study.rows("verdicts", hypothesis="H7", measure="variance")
    assert (study.plan.near, verdict["left_out"]) == (["near-1", "near-2"], ["near-1"])
    assert "class 3 (held out)" in verdict["sentence"]


def test_the_catalogues_near_set_stays_near_for_a_users_network():
    setup = set_up(users_network(), "mnist-sample", most=5)
    assert [setup.sets[name].title for name in setup.near] == ["Characters (embedded sample)"]


def test_a_model_that_has_the_class_is_refused(model, project):
    with pytest.raises(DoubtscopeError, match="has an output for '3'"):
        set_up(model, hold_out="3")
    with pytest.raises(DoubtscopeError, match="10 outputs, and the data has 9 classes besides '9'"):
        set_up(users_network(), project / "val", hold_out="9")
    with pytest.raises(DoubtscopeError, match=r"no class '3' to hold out\. It has no labels"):
        set_up(users_network(), project / "other", hold_out="3")


def test_a_class_that_trained_the_model_under_another_name_is_refused(project, tmp_path):
    trained = train(project / "val", "point", epochs=1, images=60, device="cpu", say=str)
    folder = shutil.copytree(project / "val", tmp_path / "val")
    (folder / "1").rename(folder / "one")
    with pytest.raises(DoubtscopeError, match="trained on images of 'one'"):
        set_up(trained, folder, hold_out="one")


def test_triage_gives_no_index_to_the_class_and_shifts_no_other(no_three):
    def known(model, labels, **more):
        return known_labels(model, Listing("upload", labels, labels, str, in_folders=True, **more))

    assert known(no_three, ["2", "3", "4", "other"]) == known(no_three, ["2", "3", "4"]) == {"2": 2, "4": 3}
    lineage = replace(no_three.card.lineage, held_out=["x"])
    lettered = replace(no_three, card=replace(no_three.card, classes=tuple("abcdefghi"), lineage=lineage))
    assert known(lettered, list("0123456789")) == {}
    assert "x" not in known(lettered, list("abcdefghx"), stated={name: at for at, name in enumerate("abcdefghx")})


def test_a_guard_keeps_its_misses_in_its_file(project, tmp_path):
    network, out = nine_outputs(3), tmp_path / "guard.json"
    made = guard(network, project / "val", 0.3, foreign=project / "other", hold_out=3, shifts=[], out=out, say=str)
    threes = [path for path in (project / "val/3").iterdir() if "broken" not in path.name]
    sure, far = made(threes).reading.count("sure"), made(project / "other").reading.count("sure") / 110
    assert f"near, {sure} in {len(threes)} of class 3 (held out); far, {far:.0%} of your foreign set 1." in made.rates
    assert load_guard(out, network).rates == made.rates


@pytest.mark.parametrize("is_file", [False, True])
def test_the_app_measures_misses_on_the_users_sets(model, project, is_file):
    setup = set_up(model if is_file else users_network(), project / "val", near=[project / "other"])
    missed = calibrate(setup.model, setup.data, setup.foreign, setup.near).card.yardstick.missed[-1]
    assert (missed.title, missed.is_near, missed.images) == ("other", True, 110)
