"""The one-pass scores in a study, and the passes that a study saves."""

import json
from dataclasses import replace

import pytest
import torch
from sklearn.metrics import roc_auc_score
from torch import nn

from core import DoubtscopeError, audit, epistemic_score, load_dataset, load_model, wrap
from core.backbones.trunk import Trunks
from core.measures.metrics import auroc
from core.methods.training import train
from core.scores import DISTANCES, ONE_PASS, distances
from core.study import one_pass, planning, run
from core.study.batches import fetch
from core.study.current_decision import decision_of
from core.study.planning import make_plan
from core.study.run import run_study

SMALL = {"images": 60, "draws": 2, "shifts": ["box"], "quick": True}


def pictures(count, seed):
    return torch.rand(count, 1, 8, 8, generator=torch.Generator().manual_seed(seed))


def linear(*first):
    with torch.random.fork_rng():
        torch.manual_seed(0)
        return wrap(nn.Sequential(*first, nn.Flatten(), nn.Linear(64, 3)), (1, 8, 8), device="cpu")


def scored(model, clean, foreign, step):
    plan = replace(make_plan(load_model("mnist-point", "cpu"), "mnist-sample", **SMALL), foreign=["odd"])
    sets = {"clean": clean, "odd": foreign}
    parts = {name: [one_pass.pass_once(model, part, None) for part in each.split(step)] for name, each in sets.items()}
    return one_pass.score_once(model, plan, lambda condition: iter(parts[condition.shift]))


def test_every_study_ranks_them_from_one_pass_and_stores_no_features(model, tmp_path, monkeypatch):
    passed = []
    monkeypatch.setattr(run, "pass_once", lambda *given: passed.append(len(given[1])) or one_pass.pass_once(*given))
    plan = make_plan(model, "mnist-sample", **SMALL, samplings=["fixed", "random"])
    study = run_study(model, plan, tmp_path)
    names = [plan.data, *plan.foreign]
    assert passed == [plan.counts[name] for name in names]
    assert all(values.ndim == 1 for each in plan.conditions for values in study.record(each).values())
    assert {path.name for path in tmp_path.iterdir()} - {".lock"} == {"conditions", "study.json", "results.json.gz"}

    batches = [fetch(plan, plan.conditions[0], load_dataset(name), range(60)) for name in names]
    own, *foreign = (epistemic_score(model, each.images, "energy") for each in batches)
    weakest = min(roc_auc_score([0] * 60 + [1] * len(each), torch.cat([own, each])) for each in foreign)
    for sampling in plan.samplings:
        rows = decision_of(study, "entropy", sampling)["catches"]["foreign"]
        assert rows["energy"]["auroc"] == pytest.approx(weakest)
        assert all(rows[name]["auroc"] > 0.6 for name in DISTANCES)  # Each is on its weakest set.
    assert make_plan(model, "mnist-sample", **SMALL, samplings=plan.samplings, scores=ONE_PASS).id == plan.id


def test_foreign_images_that_are_like_the_clean_ones_score_alike_even_with_copies():
    clean, foreign = pictures(150, 0), pictures(300, 1)
    columns = scored(linear(), clean.repeat(2, 1, 1, 1), foreign, 1000).columns
    for name, values in columns["clean"].items():
        torch.testing.assert_close(values[:150], values[150:])
        assert auroc(values, columns["odd"][name]) == pytest.approx(0.5, abs=0.09)
    assert columns["clean"]["score_nearest-neighbours"].min() > 0.1


def test_the_references_are_bounded_and_do_not_depend_on_the_chunks(monkeypatch):
    monkeypatch.setattr(distances, "MAX_IMAGES", 50)
    whole, cut = (scored(linear(), pictures(120, 0), pictures(40, 1), step) for step in (1000, 7))
    torch.testing.assert_close(whole.columns, cut.columns, atol=1e-5, rtol=1e-5)
    assert whole.note == cut.note
    assert 30 < int(whole.note.split("against ")[1].split()[0]) <= 40


def test_a_worker_gives_the_same_ranking(tmp_path):
    options = {"foreign": pictures(30, 1) ** 2, "say": str} | SMALL
    here = audit(linear(), pictures(60, 0), tmp_path / "here", **options)
    there = audit(linear(), pictures(60, 0), tmp_path / "there", workers=1, worker_device="cpu", **options)
    ours, theirs = (decision_of(each, "variance") for each in (here, there))
    assert "predicted classes" in ours["note"] == theirs["note"]
    for name in ONE_PASS:
        limits = [each["thresholds"][name]["refuse_above"] for each in (ours, theirs)]
        assert limits[0] == pytest.approx(limits[1], rel=1e-5)
    assert ours["catches"]["foreign"]["mahalanobis"]["beats_all"]
    assert json.loads((here.folder / "threshold.json").read_text())["score"] not in ONE_PASS


class Noisy(nn.Module):
    def forward(self, images):
        return images + torch.randn_like(images)


@pytest.mark.parametrize(
    ("make", "count", "ranked", "note"),
    [
        (lambda: wrap(nn.Sequential(nn.Conv2d(1, 3, 8), nn.Flatten())), 60, {"energy"}, one_pass.NO_FEATURES),
        (linear, 8, {"energy"}, one_pass.TOO_FEW),
        (lambda: linear(Noisy()), 20, set(), one_pass.NOT_ONE_NETWORK),
    ],
)
def test_a_missing_score_has_its_reason_in_the_report(make, count, ranked, note, tmp_path):
    study = audit(make(), pictures(count, 0), tmp_path, say=str, **SMALL | {"images": count})
    assert decision_of(study, "variance")["thresholds"].keys() & set(ONE_PASS) == ranked
    assert note in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_a_score_that_is_asked_for_and_impossible_is_refused():
    with pytest.raises(DoubtscopeError, match="not one network"):
        make_plan(linear(Noisy()), "mnist-sample", scores=["mahalanobis"])


def test_an_audit_asks_for_a_networks_answers_once(tmp_path, monkeypatch):
    asked, answers_for = [], planning.answers_for
    for module in (planning, run):
        monkeypatch.setattr(module, "answers_for", lambda *given: asked.append(1) or answers_for(*given))
    assert audit(linear(), pictures(60, 0), tmp_path, say=str, **SMALL).plan.answers
    assert len(asked) == 1


def test_draws_that_ignore_the_sampling_are_computed_once(model, monkeypatch):
    steady, samplings = replace(model, card=replace(model.card, why_not_random="Its draws are set.")), set()
    evaluate = run.evaluate
    monkeypatch.setattr(run, "evaluate", lambda *given: samplings.add(given[2].condition.sampling) or evaluate(*given))
    plan = make_plan(steady, "mnist-sample", **SMALL, samplings=["fixed", "random"])
    fixed, random = map(run_study(steady, plan, None).record, plan.conditions[-2:])
    torch.testing.assert_close(fixed, random)
    assert "random" not in samplings
    assert any(note.startswith("Its draws are set. Random sampling") for note in plan.notes)


def test_both_samplings_share_one_pass_through_a_frozen_network(tmp_path, monkeypatch):
    start = wrap(nn.Sequential(nn.Flatten(), nn.Linear(1024, 10)), (1, 32, 32), device="cpu")
    digits = load_dataset("mnist-sample").take(list(range(900, 1000)))
    model = train((digits.images, digits.labels), "laplace", start=start, skip_check=True, say=str)
    images = digits.images[:2]
    assert epistemic_score(model, images).equal(epistemic_score(model, images, "input-perturbation"))
    plan = make_plan(model, "mnist-sample", **SMALL, samplings=["fixed", "random"])
    passes, call = [], Trunks.__call__
    monkeypatch.setattr(Trunks, "__call__", lambda *given: passes.append(1) or call(*given))
    shared = run_study(model, plan, tmp_path, just_planned=True)
    when_shared = len(passes)

    monkeypatch.setattr(run, "shares_pass", lambda *given: False)
    alone = run_study(model, plan, None, just_planned=True)
    when_alone = len(passes) - when_shared
    assert when_alone - when_shared == len(plan.conditions) / 2
    for condition in plan.conditions:
        torch.testing.assert_close(shared.record(condition), alone.record(condition), atol=0, rtol=0)
    monkeypatch.undo()
    for name in ("results.json.gz", f"conditions/{plan.conditions[1].key}.safetensors"):
        (tmp_path / name).unlink()
    assert run_study(model, plan, tmp_path).results == alone.results
