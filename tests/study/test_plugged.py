"""A user's own shifts and scores, and studies with no shift."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import cloudpickle
import numpy as np
import pytest
import torch
from pytorch_ood import detector as ood
from sklearn.metrics import roc_auc_score
from torch.utils.data import DataLoader, TensorDataset

from benchmarks.peers import plain_lenet
from core import DoubtscopeError, audit, epistemic_score, load_dataset, load_model, open_study, wrap
from core.data.shifts import SHIFTS
from core.figures import contents
from core.figures.panels import Selection
from core.figures.report import report_html
from core.scores import SCORES
from core.study.batches import fetch, shifted_images
from core.study.plan import CLEAN, Condition
from core.study.planning import make_plan
from core.study.run import run_study

STORED = Path(__file__).parents[1] / "stored/4/plugged-study"
SMALL = {"images": 20, "draws": 3, "samplings": ["fixed"]}
ODD = "<b>x</b>/../=y"


def fog(images, level):
    return images + level * (torch.rand_like(images) - images)


def ink(images):
    return images.mean((1, 2, 3))


def margin(probs):
    return -np.ptp(np.sort(probs.mean(0))[:, -2:], axis=1)


def planned(model, **settings):
    return make_plan(model, "mnist-sample", foreign=[load_dataset("letters-sample")], **SMALL | settings)


def plugged_study(model, folder):
    """The call that made the stored study."""
    return run_study(model, planned(model, shifts={"Fog": (fog, [0.5])}, scores={"Ink": ink}), folder)


def test_own_shifts_and_scores_reach_the_report_and_the_tables_under_their_names(model, digits, tmp_path):
    before = dict(SHIFTS.data).keys(), dict(SCORES.data).keys()
    shifts, scores = ["box", {ODD: (lambda x, steps: np.roll(x, steps, 3), [2, 5])}], [margin, {ODD: ink}]
    audit(model, "mnist-sample", tmp_path, shifts=shifts, scores=scores, quick=True, per_image=True, say=str, **SMALL)
    study = open_study(tmp_path)
    moved, clean = study.record(Condition("fixed", ODD, 5)), study.record(Condition("fixed", CLEAN))
    images = digits[clean["image"]]
    torch.testing.assert_close(moved["confidence"].float(), model.predict(images.roll(5, 3), 3).mean(0).amax(1))
    top = model.predict(images, 3).mean(0).topk(2).values
    torch.testing.assert_close(clean["score_margin"].float(), top[:, 1] - top[:, 0])
    torch.testing.assert_close(clean[f"score_{ODD}"].float(), ink(images))

    assert set(study.curves[study.curves["shift"] == ODD].level) == {0, 2, 5}
    for name in ("curves.csv", "images.csv", "verdicts.json", "threshold.json"):
        assert ODD in (tmp_path / name).read_text()
    report = (tmp_path / "report.html").read_text()
    assert "&lt;b&gt;x&lt;/b&gt;/../=y" in report
    assert ODD not in report
    [curves] = contents.BEYOND["More shifts"]
    assert "=y" in curves.draw(Selection((study,), "variance")).layout.annotations[0].text
    anonymous = report_html(study, ["variance"], anonymous=True)
    assert ("..\\u002f=y" in report, "..\\u002f=y" in anonymous, "/../=y" in anonymous) == (True, False, False)
    assert "own shift 1" in anonymous
    assert "own score 2" in anonymous
    assert (SHIFTS.keys(), SCORES.keys()) == before


def test_a_score_of_probabilities_follows_each_sampling(model):
    study = run_study(
        model, planned(model, shifts=[], scores=lambda probs: -probs.mean(0).amax(1), samplings=None), None
    )
    for condition in study.plan.conditions:
        record = study.record(condition)
        torch.testing.assert_close(record["score_function"], -record["confidence"], atol=1e-6, rtol=0)


def test_names_and_levels(model):
    def blur(images, level):
        return images * (1 - level)

    def severity(images, level):
        return images * {1: 0.5, 3: 0.1}[level]

    severity.levels = range(1, 4, 2)
    shifts = ["blur", blur, severity, lambda x: 1 - x, (lambda x, level: x, np.array([0, 0.5]))]
    plan = planned(model, shifts=shifts, scores={"total": ink, "energy": "energy"}, quick=True)
    assert list(plan.levels.items())[1:] == [
        ("blur (own)", [0, 0.2, 0.4, 0.6, 0.8, 1]),
        ("severity", [0, 1, 3]),
        ("function", [0, 1]),
        ("function 2", [0, 0.5]),
    ]
    assert plan.scores == ["total (own)"]


def test_an_images_noise_does_not_depend_on_its_batch(model):
    plan, data = planned(model, shifts=fog), load_dataset("mnist-sample")
    batches = (fetch(plan, Condition("fixed", "fog", 1), data, part) for part in (range(9), range(5, 7)))
    whole, part = (shifted_images(plan, batch, 1) for batch in batches)
    assert whole[5:7].equal(part)
    sent = cloudpickle.loads(cloudpickle.dumps(plan.without_names()))  # As a worker gets it.
    assert shifted_images(sent, fetch(sent, Condition("fixed", "fog", 1), data, range(9)), 1).equal(whole)
    assert (whole[0] - whole[1]).abs().mean() > 0.2


@pytest.mark.parametrize("kind", ["shifts", "scores"])
def test_a_changed_function_is_never_served_stale_results(kind, model, tmp_path):
    state = {"factor": 0.5}
    function = (
        (lambda x, level: x * state["factor"]) if kind == "shifts" else (lambda x: 1e-6 * state["factor"] * ink(x))
    )

    def run():
        return run_study(model, planned(model, **{"shifts": [], kind: function}), tmp_path)

    assert run().plan.id == run().plan.id
    state["factor"] = 0.51
    with pytest.raises(DoubtscopeError, match="holds another study"):
        run()


def test_a_shift_that_ignores_the_seed_runs_with_a_note(model):
    generator = np.random.default_rng(0)
    plan = planned(model, shifts={"wild": lambda x: x + generator.normal(size=x.shape)})
    study = run_study(model, plan, None, just_planned=True)
    assert any(note.startswith("The shift wild answers differently") for note in study.plan.notes)


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"shifts": {"mine": lambda x, level: x[:, :, 1:]}}, "shift mine gives shape"),
        ({"shifts": {"mine": lambda x, level: x * 255}}, "shift mine gives pixels as large as 25"),
        ({"shifts": {"mine": lambda x, level: x * torch.nan}}, "shift mine gives NaN"),
        ({"shifts": {"mine": lambda x, level: x / [][0]}}, "shift mine failed .* IndexError"),
        ({"shifts": (fog, [2, 1])}, "levels of fog must be"),
        ({"shifts": (fog, [])}, "levels of fog must be"),
        ({"shifts": (lambda x: x, [1])}, "takes no level"),
        ({"shifts": {"mine": 3}}, "shift mine must be a function"),
        ({"shifts": {"a\nb": fog}}, "name must be one line"),
        ({"shifts": {"mine": "blur"}}, "cannot be renamed"),
        ({"scores": {"mine": lambda p: p.mean(0).amax(1)}}, "score mine gives shape .* what their names say"),
        ({"scores": {"mine": lambda x: ink(x) * torch.nan}}, "score mine gives NaN"),
        ({"scores": {"mine": lambda a, b: a}}, "cannot be told apart"),
        ({"scores": ood.EnergyBased}, "a detector that is built on your network"),
        ({"scores": ood.Mahalanobis(torch.nn.Flatten())}, "score Mahalanobis failed .* reference="),
        ({"scores": ink, "reference": "mnist-sample"}, "none of them needs it"),
    ],
)
def test_a_wrong_shift_or_score_gets_one_line_that_names_it(settings, said, model):
    with pytest.raises(DoubtscopeError, match=said):
        planned(model, **{"shifts": []} | settings)


def test_a_stored_study_opens_without_its_code_and_resumes_only_with_it(model, tmp_path):
    study = open_study(shutil.copytree(STORED, tmp_path / "study"))
    assert ("Fog" in set(study.curves["shift"]), "Ink" in report_html(study, ["variance"])) == (True, True)
    with pytest.raises(DoubtscopeError, match="Fog is a function of yours"):
        run_study(model, study.plan, study.folder)

    fresh, last = plugged_study(model, tmp_path / "fresh"), study.plan.conditions[-1]
    for name in ("results.json.gz", f"conditions/{last.key}.safetensors"):
        (fresh.folder / name).unlink()
    torch.testing.assert_close(
        plugged_study(model, fresh.folder).record(last), study.record(last), atol=1e-5, rtol=1e-3
    )


def test_what_a_page_passes_on_never_runs_a_file(model, tmp_path):
    (tmp_path / "code.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w').close()")
    name = f"{tmp_path}/code.py:f"
    for kind in ("shifts", "scores"):
        with pytest.raises(DoubtscopeError, match="Unknown"):
            planned(model, **{kind: [name]})
    with pytest.raises(DoubtscopeError, match="Unknown"):
        run_study(model, replace(planned(model, shifts=[]), scores=[name]), None)
    assert not (tmp_path / "ran").exists()


FILE = """
from core import load_model
MODEL = load_model("mnist-variational", "cpu")
def predict(images): return MODEL.predict(images, 3)
def ink(images): return images.mean((1, 2, 3))
def dim(images, level): return images * (1 - level)
dim.levels = [0.5]
"""


def test_the_command_takes_all_three_from_a_file(run, tmp_path):
    (tmp_path / "my work.py").write_text(FILE)
    given = "--model", "my work.py:predict", "--scores", "my work.py:ink", "--shifts", "my work.py:dim"
    status, _, err = run("study", *given, "--data", "mnist-sample", "--images", 20, "--out", "s")
    assert status == 0, err
    plan = open_study(tmp_path / "s").plan
    assert (plan.levels, plan.scores, plan.draws) == ({"dim": [0, 0.5]}, ["ink"], 3)


@pytest.mark.parametrize(("shifts", "decided"), [("none", ["H7"]), ("box", ["H4", "H7"])])
def test_a_study_with_no_shift_or_one_says_what_it_cannot_decide(shifts, decided, run, tmp_path):
    assert run("study", "--shifts", shifts, "--quick", "--per-image", "--out", "s")[0] == 0
    document = json.loads((tmp_path / "s/verdicts.json").read_text())
    for row in document["verdicts"]:
        assert (row["verdict"] == "undecided") == (row["hypothesis"] not in decided)
        assert row["sentence"].startswith("The study did not run") == (row["hypothesis"] not in decided)
    assert document["decisions"][0]["catches"]["foreign"]["epistemic"]["auroc"] > 0.7
    curves = open_study(tmp_path / "s").curves
    assert curves.query("metric == 'accuracy' and level == 0")["mean"].min() > 0.9


@pytest.fixture(scope="module")
def network():
    point = load_model("mnist-point", "cpu")
    net = plain_lenet(point.weights()).requires_grad_()
    return net, wrap(net, (1, 32, 32), point.standardise, device="cpu")


DETECTORS = {
    "softmax": ood.MaxSoftmax,
    "energy": ood.EnergyBased,
    "odin": lambda net: ood.ODIN(net, eps=0.002),
    "mahalanobis": lambda net: ood.Mahalanobis(net[:-1]),
    "knn": lambda net: ood.KNN(net[:-1]),
    "vim": lambda net: ood.ViM(net[:-1], 20, net[-1].weight, net[-1].bias),
}


@pytest.mark.parametrize("name", DETECTORS)
def test_a_detector_gives_its_own_numbers_and_is_higher_on_foreign_images(name, network, digits):
    (net, model), labels = network, load_dataset("mnist-sample").labels
    images = torch.cat([digits[:60], load_dataset("letters-sample").images[:60]])
    fitted, familiar = DETECTORS[name](net), (digits[500:], labels[500:])
    fitted.fit(DataLoader(TensorDataset(model.preprocess(familiar[0]), familiar[1]), 100))
    expected = fitted(model.preprocess(images)).detach().double()
    torch.testing.assert_close(epistemic_score(model, images, fitted), expected, atol=1e-4, rtol=1e-3)
    assert roc_auc_score([0] * 60 + [1] * 60, expected) > 0.6
    if fitted.requires_fit:
        unfitted = DETECTORS[name](net)
        scores = epistemic_score(model, images, unfitted, reference=familiar)
        assert torch.corrcoef(torch.stack([scores, expected]))[0, 1] > 0.99
        with pytest.raises(DoubtscopeError, match="not fitted yet"):  # A copy was fitted.
            epistemic_score(model, images, unfitted)


def test_a_detectors_reference_is_without_the_studys_own_images(network, digits, tmp_path):
    (net, model), data = network, (digits[:200], load_dataset("mnist-sample").labels[:200])
    settings = {"scores": ood.KNN(net[:-1]), "reference": data, "shifts": [], "say": str}
    study = audit(model, data, tmp_path, **settings, **SMALL)
    assert study.record(study.plan.conditions[0])["score_KNN"].min() > 0.1
    with pytest.raises(DoubtscopeError, match="takes every image of the reference"):
        audit(model, data, tmp_path, **settings)


def test_a_score_may_take_logits_features_or_the_model(network, digits):
    (net, model), images = network, digits[:5]
    with torch.no_grad():
        features = net[:-1](model.preprocess(images))
        expected = (net[-1](features).amax(1) + features.sum(1)).double()
    scores = epistemic_score(model, images, lambda features, logits: logits.amax(1) + features.sum(1))
    torch.testing.assert_close(scores, expected, atol=1e-3, rtol=0)
    energy = epistemic_score(model, images, lambda model, images: epistemic_score(model, images, "energy"))
    assert energy.equal(epistemic_score(model, images, "energy"))
    with pytest.raises(DoubtscopeError, match="takes logits, but function is not one network"):
        epistemic_score(wrap(lambda x: net(x).softmax(1)), images, lambda logits: logits.amax(1))
