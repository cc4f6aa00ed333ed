"""A comparison's figures and intervals, against plain loops, scikit-learn and SciPy."""

import itertools
import json
import math

import numpy as np
import pytest
import scipy.stats
import torch
from sklearn.metrics import roc_auc_score

from core import DoubtscopeError
from core.measures import metrics
from core.runtime.folders import ROOT
from core.study.comparison import resampling
from core.study.comparison.files import open_comparison, save_comparison
from core.study.comparison.judging import judge_runs
from core.study.comparison.result import Settings
from core.study.comparison.runs import Run
from core.study.run import measured

N, CLASSES = 150, 4
LABELS = torch.arange(N) % CLASSES


def record(seed, skill, spread=0.5, draws=5, count=N, labels=LABELS):
    """All methods find the same images hard, and `seed` adds what is a method's own."""
    generator = torch.Generator().manual_seed(seed)
    shared = torch.randn(count, CLASSES, generator=torch.Generator().manual_seed(count))
    logits = shared + skill * torch.eye(CLASSES)[LABELS[:count]]
    probs = (logits + spread * torch.randn(draws, count, CLASSES, generator=generator)).softmax(2)
    return measured(probs, labels, ["variance"])


def run(seed, skill=1.5, draws=5):
    far = {name: record(seed + 1, 0, spread, draws, 80, None) for name, spread in (("easy", 3), ("hard", 0.6))}
    noisy = [record(seed + level, skill / level, draws=draws) for level in (2, 3)]
    return Run(record(seed, skill, draws=draws), far, {}, noisy)


def judged(**runs):
    return judge_runs({name: x if isinstance(x, list) else [x] for name, x in runs.items()}, Settings("made up", N))


def plain_figures(run, picks):
    """Each figure of one resample, from the images themselves."""
    clean = {name: values[picks["clean"]] for name, values in run.clean.items()}
    right, total = clean["accuracy"], clean["variance_total"]
    noisy = torch.cat([each["variance_epistemic"][picks["clean"]] for each in run.noisy])
    far = [each["variance_epistemic"][picks[f"far {name}"]] for name, each in run.far.items()]
    return {
        "accuracy": float(right.mean()),
        "accuracy_noisy": float(torch.cat([each["accuracy"][picks["clean"]] for each in run.noisy]).mean()),
        "nll": float(clean["nll"].mean()),
        "ece": metrics.ece(clean["confidence"], right),
        "aurc": float(metrics.risks(total, right).mean()),
        "auroc_mistakes": metrics.auroc(total[right == 1], total[right == 0]),
        "auroc_far_clean": min(metrics.auroc(clean["variance_epistemic"], each) for each in far),
        "auroc_far_noisy": min(metrics.auroc(noisy, each) for each in far),
    }


def resamples():
    counts = {"clean": N, "far easy": 80, "far hard": 80}
    for block in resampling.BLOCKS:
        times = {name: resampling.times_drawn(0, name, count, block).long() for name, count in counts.items()}
        for rows in zip(*times.values(), strict=True):
            yield {name: torch.repeat_interleave(row) for name, row in zip(times, rows, strict=True)}


def test_every_figure_and_paired_interval_equals_a_plain_loop_over_the_same_resamples():
    runs = {"a": run(0), "b": run(10, 1.2)}
    result, picks = judged(**runs), list(resamples())
    plain = {name: [plain_figures(each, some) for some in picks] for name, each in runs.items()}
    assert len(picks) == 1001
    assert list(result.table) == list(plain["a"][0])
    for column in result.columns:
        values = {name: np.array([row[column.name] for row in rows]) for name, rows in plain.items()}
        best = max(values.values(), key=lambda each: column.direction * each[0])
        for name, each in values.items():
            ends = [np.quantile(x[1:], [0.025, 0.975], method="nearest") for x in (each, each - best)]
            found = result.intervals.loc[name, column.name]
            assert [found.value, found.low, found.high] == pytest.approx([each[0], *ends[0]], abs=1e-9)
            assert [found.gap_low, found.gap_high] == pytest.approx(ends[1], abs=1e-9)
            assert found.tied == (ends[1][0] <= 0 <= ends[1][1])


def test_the_paired_interval_is_scipys_and_is_far_narrower_than_an_unpaired_one():
    good, worse = run(0), run(10, 1.4)
    found = judged(good=good, worse=worse).intervals.loc["worse", "nll"]
    samples = worse.clean["nll"].numpy(), good.clean["nll"].numpy()
    paired, unpaired = (
        scipy.stats.bootstrap(
            samples, lambda x, y, axis: x.mean(axis) - y.mean(axis), paired=is_paired, method="percentile", rng=0
        ).confidence_interval
        for is_paired in (True, False)
    )
    assert [found.gap_low, found.gap_high] == pytest.approx(paired, abs=0.1 * (paired.high - paired.low))
    assert found.gap_high - found.gap_low < (unpaired.high - unpaired.low) / 3


def test_tied_scores_count_as_half_as_in_scikit_learn():
    low, high = torch.tensor([0.0, 1, 1, 2]), torch.tensor([1.0, 2, 3])
    times = torch.tensor([[2.0, 0, 1, 1]]), torch.tensor([[1.0, 2, 0]])
    expected = roc_auc_score([0] * 4 + [1] * 3, torch.cat([low, high]), sample_weight=torch.cat(times, 1)[0])
    assert float(resampling.auroc(low, times[0], high, times[1])) == pytest.approx(expected)


def test_the_aurc_of_a_coarse_score_is_its_mean_over_every_order_of_the_images():
    doubt, right = torch.tensor([0.0, 1, 0, 1, 1]), torch.tensor([1.0, 0, 0, 1, 0])
    times = torch.tensor([[1, 1, 1, 1, 1], [2, 0, 1, 0, 2], [0, 3, 0, 2, 0]])
    for row, found in zip(times, resampling.aurc(doubt, right, times.double()), strict=True):
        drawn = torch.repeat_interleave(row)
        orders = torch.tensor(list(itertools.permutations(drawn.tolist())))
        curve = torch.stack([metrics.risks(doubt[each], right[each]) for each in orders]).mean(0)
        assert metrics.expected_risks(doubt[drawn], right[drawn]).tolist() == pytest.approx(curve.tolist())
        assert float(found) == pytest.approx(float(curve.mean()))


def test_a_foreign_set_that_is_too_small_to_count_gets_a_note():
    settings = Settings("made up", N, far={"easy": 80, "hard": 80, "few": 3})
    [note] = judge_runs({"a": [run(0)]}, settings).notes
    assert note.startswith("few is in no figure")


def test_methods_that_differ_only_by_rounding_tie():
    clean = record(0, 1.5)
    result = judged(one=Run(clean), other=Run(clean | {"nll": clean["nll"] + 1e-8}))
    assert result.ties["nll"].all()


def test_equal_methods_tie_and_a_poor_one_does_not():
    ties = judged(one=run(0), same=run(0), poor=run(0, skill=0)).ties
    assert ties.loc["one"].equals(ties.loc["same"])
    assert ties["accuracy"].to_dict() == {"one": True, "same": True, "poor": False}


def test_the_weakest_foreign_set_counts_and_not_a_pool():
    each = run(0)
    aurocs = [metrics.auroc(each.clean["variance_epistemic"], x["variance_epistemic"]) for x in each.far.values()]
    assert aurocs[0] > 0.9 > aurocs[1]
    assert judged(a=each).table.loc["a", "auroc_far_clean"] == pytest.approx(aurocs[1])


def test_one_draw_and_equal_draws_are_ranked_by_their_total():
    alike = Run(record(0, 1.5, spread=0), {"far": record(1, 0, spread=0, count=80, labels=None)})
    result = judged(many=run(0), one=run(0, draws=1), alike=alike)
    assert result.ranked_by["foreign"].to_dict() == {"many": "epistemic", "one": "total", "alike": "total"}
    expected = metrics.auroc(alike.clean["variance_total"], alike.far["far"]["variance_total"])
    assert result.table.loc["alike", "auroc_far_clean"] == pytest.approx(expected)
    assert result.table.loc["one"].notna().all()


def test_seeds_give_a_mean_and_a_spread_and_one_lucky_seed_wins_nothing():
    lucky, steady = [run(0, 4), run(1, 1.4), run(2, 1.4)], [run(seed, 1.5) for seed in range(3)]
    result, values = judged(lucky=lucky, steady=steady), [float(each.clean["nll"].mean()) for each in lucky]
    assert result.table.loc["lucky", "nll"] == pytest.approx(np.mean(values))
    assert result.spread.loc["lucky", "nll"] == pytest.approx(np.std(values, ddof=1))
    assert result.table["nll"].idxmin() == "lucky"
    assert result.ties["nll"].all()
    assert not judged(lucky=lucky[0], steady=steady[0]).ties["nll"].all()


def test_a_stored_comparison_opens_whole_and_a_replaced_one_is_kept(tmp_path):
    leaks = {"leak_h6": torch.full((1001,), math.inf, dtype=torch.float64)}
    first = save_comparison(judged(a=Run(record(0, 1), leaks=leaks)), tmp_path)
    second = save_comparison(judged(b=run(1)), tmp_path)
    [earlier] = (tmp_path / "earlier").iterdir()
    json.loads(earlier.read_text(), parse_constant=pytest.fail)
    for path, result in ((earlier, first), (tmp_path, second)):
        assert open_comparison(path).intervals.equals(result.intervals)
        assert open_comparison(path).settings == result.settings
    assert not first.ties.loc["a", "leak_h6"]
    with pytest.raises(DoubtscopeError, match="holds no comparison"):
        open_comparison(tmp_path / "earlier")


def test_the_first_format_still_opens():
    result = open_comparison(ROOT / "tests/stored/comparisons/1")
    assert result.names == ["mnist-laplace", "mnist-point"]
    assert result.table["accuracy"].gt(0.9).all()
    assert result.verdicts.loc["mnist-point", "H6"] == "undecided"
