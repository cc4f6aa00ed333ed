import gzip
import json
import shutil

import pytest
import torch
from sklearn.metrics import roc_auc_score

from core import load_model
from core.figures.report import report_html
from core.measures.uncertainty import PARTS
from core.scores import ONE_PASS
from core.study import exports
from core.study.current_decision import decision_of
from core.study.decision import decide, sentences, supported_score
from core.study.plan import CLEAN, Condition
from core.study.planning import make_plan
from core.study.run import run_study
from core.study.storage import open_study


def record(doubt, right=None, **parts):
    """`doubt` is 1 − the confidence, and so is every part that is not given."""
    columns = {f"variance_{part}": parts.get(part, doubt) for part in PARTS} | {"confidence": 1 - doubt}
    return columns if right is None else columns | {"accuracy": right}


def mistakes(count):
    right = (torch.arange(count) % 4 > 0).double()
    return right, torch.rand(3, count, generator=torch.Generator().manual_seed(0)).double()


def test_the_decision_against_scikit_learn():
    right, noise = mistakes(200)
    doubt = 0.4 * (1 - right) + noise[2]
    decision = decide(record(doubt, right, aleatoric=1 - right + noise[0], epistemic=noise[1]), [], "variance", 0)
    rows, expected = decision["catches"]["mistakes"], roc_auc_score(1 - right, doubt)
    assert [rows[part]["verdict"] for part in PARTS] == ["better", "worse", "no clear gain"]
    assert rows["softmax"]["auroc"] == pytest.approx(expected)
    assert sentences(decision) == [
        f"Mistakes: yes, aleatoric (1.000) uncertainty catches them better than softmax confidence "
        f"(AUROC {expected:.3f}), by at least 0.01.",
        "Foreign images: undecided. No foreign data was given.",
    ]
    assert supported_score(decision) == "aleatoric"


@pytest.mark.parametrize(("lift", "verdict"), [(0.001, "no clear gain"), (-0.001, "no clear gain"), (0.05, "better")])
def test_a_gain_that_is_sure_must_also_matter(lift, verdict):
    right, noise = mistakes(1000)
    doubt = 0.4 * (1 - right) + noise[0]
    decision = decide(record(doubt, right, total=doubt + lift * (1 - right)), [], "variance", 0)
    row = decision["catches"]["mistakes"]["total"]
    assert row["gain"][0] * row["gain"][1] > 0
    assert (row["verdict"], supported_score(decision)) == (verdict, "total" if verdict == "better" else "softmax")


def test_a_score_that_is_no_better_than_chance_catches_nothing():
    right, noise = mistakes(200)
    decision = decide(record(right, right, total=noise[0]), [], "variance", 0)
    assert sentences(decision)[0].startswith("Mistakes: no")


def test_a_score_that_is_worse_for_one_purpose_is_not_the_one_to_use():
    right, noise = mistakes(200)
    clean = record(1 - right + noise[0], right, epistemic=noise[1])
    decision = decide(clean, [record(noise[2], epistemic=1 + noise[2])], "variance", 0)
    assert [rows["epistemic"]["verdict"] for rows in decision["catches"].values()] == ["worse", "better"]
    assert supported_score(decision) == "softmax"


@pytest.mark.parametrize(
    ("lifts", "first", "second"),
    [
        ((0, 2), "no, none of the", "A score beats both softmax confidence and every uncertainty: energy (1.000)."),
        ((0.4, 2), "yes, epistemic (", "A score beats both softmax confidence and every uncertainty: energy (1.000)."),
        ((2, 2), "yes, epistemic (1.000) uncertainty", "but not clearly every uncertainty: energy (1.000)."),
        ((2, -2), "yes, epistemic (1.000) uncertainty", "beats softmax confidence. The best is energy (0.000)."),
    ],
)
def test_the_uncertainties_are_answered_for_first_and_then_the_scores(lifts, first, second):
    right, noise = mistakes(400)
    epistemic, energy = (noise[0] + lift * (1 - right) for lift in lifts)
    decision = decide(record(noise[0], right, epistemic=epistemic) | {"score_energy": energy}, [], "variance", 0)
    said = sentences(decision)[0]
    assert (said.startswith(f"Mistakes: {first}"), said.endswith(second)) == (True, True)
    assert supported_score(decision) == ("epistemic" if lifts[0] else "softmax")


@pytest.fixture(scope="module")
def ensemble_study(tmp_path_factory):
    model = load_model("mnist-ensemble", "cpu")
    plan = make_plan(model, "mnist-sample", images=40, shifts=["box"], samplings=["fixed"], quick=True)
    return run_study(model, plan, tmp_path_factory.mktemp("study"))


def without_scores(decision):
    """A decision as it was before studies ranked the one-pass scores."""

    def own(rows):
        return rows if isinstance(rows, str) else {name: row for name, row in rows.items() if name not in ONE_PASS}

    catches = {target: own(rows) for target, rows in decision["catches"].items()}
    kept = {name: value for name, value in decision.items() if name != "note"}
    return kept | {"catches": catches, "thresholds": own(decision["thresholds"])}


def test_an_ensembles_baseline_is_the_ensembles_own_confidence(ensemble_study):
    clean, *foreign = (
        ensemble_study.record(Condition("fixed", name))["confidence"] for name in (CLEAN, *ensemble_study.plan.foreign)
    )
    aurocs = [roc_auc_score([0] * len(clean) + [1] * len(each), 1 - torch.cat([clean, each])) for each in foreign]
    baseline = decision_of(ensemble_study, "variance")["catches"]["foreign"]["softmax"]
    assert baseline["auroc"] == pytest.approx(min(aurocs))


def test_the_threshold_file_does_not_lead_with_a_score_that_is_worse(ensemble_study):
    assert decision_of(ensemble_study, "thesis")["catches"]["foreign"]["total"]["verdict"] == "worse"
    threshold = json.loads(exports.threshold_json(ensemble_study, ["thesis"]))
    assert threshold["score"] != "total"
    assert threshold["refuse_above"] == threshold["scores"][threshold["score"]]["refuse_above"]


@pytest.mark.parametrize("has_conditions", [True, False])
def test_a_stored_yes_by_the_old_rule_is_never_repeated(ensemble_study, tmp_path, has_conditions):
    folder = shutil.copytree(ensemble_study.folder, tmp_path / "old")
    results = json.loads(json.dumps(ensemble_study.results))
    results["decisions"] = [*map(without_scores, results["decisions"])]
    for decision in results["decisions"]:
        del decision["min_gain"]
        decision["catches"]["foreign"]["total"] |= {"auroc": 0.4321, "verdict": "better"}
    (folder / "results.json.gz").write_bytes(gzip.compress(json.dumps(results).encode()))
    if not has_conditions:
        shutil.rmtree(folder / "conditions")
    study = open_study(folder)
    written = {name: write(study, ["variance"]) for name, write in exports.writers(study, False).items()}
    report = report_html(study, ["variance"]).split("</head>")[1]
    assert "total (0.432)" not in report
    [decision], threshold = json.loads(written["verdicts.json"])["decisions"], json.loads(written["threshold.json"])
    right = without_scores(decision_of(ensemble_study, "variance"))
    if has_conditions:
        assert decision == right
    else:
        assert "Foreign images: undecided. An earlier Doubtscope" in report
        assert (threshold["score"], threshold["refuse_above"]) == (None, None)
        assert threshold["scores"] == {part: right["thresholds"][part] for part in PARTS}
