"""Made-up curves with known answers."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from core.data.shifts import NOISES
from core.study.plan import CLEAN, POOLED, Condition, Plan
from core.study.verdicts import judge, spearman

RISING = [0.0, 0.25, 0.5, 0.75, 1.0]
FLAT = [0.0] * 5
IDEAL = {"accuracy": RISING[::-1], "aleatoric": RISING, "epistemic": FLAT, "total": RISING}
FOREIGN = {"notmnist": {"aleatoric": 0, "epistemic": 1}, "cifar10": {"aleatoric": 0, "epistemic": 1}}
PLAN = Plan(
    "made-up", "", "mnist", list(FOREIGN), [], {}, dict.fromkeys(["mnist", *FOREIGN], 200),
    {noise: [0, 1, 2, 3, 4] for noise in NOISES}, ["fixed"], 15, 0, "cpu",
)  # fmt: skip


def judged(plan=PLAN, foreign=None, scatter=0.0, kind=None, **curves):
    """`curves` replace a part's ideal means under every noise, or as `box_aleatoric` under one."""
    generator, records = torch.Generator().manual_seed(0), {}

    def record(means, count):
        offsets = torch.randn(count, generator=generator, dtype=torch.float64) * scatter
        offsets -= offsets.mean()
        return {part if part == "accuracy" else f"variance_{part}": mean + offsets for part, mean in means.items()}

    for noise in plan.levels:
        for level, condition in enumerate(plan.curve("fixed", noise)):
            means = {part: curves.get(f"{noise}_{part}", curves.get(part, IDEAL[part]))[level] for part in IDEAL}
            records[condition] = record(means, plan.images)
    for name, means in (FOREIGN | (foreign or {})).items():
        records[Condition("fixed", name)] = record(means | {"total": 1}, plan.counts[name])
    assert Condition("fixed", CLEAN) in records
    return {row["hypothesis"]: row for row in judge(plan, records, "fixed", "variance", kind)}


def unmet(**arguments):
    return {name: row["verdict"] for name, row in judged(**arguments).items() if row["verdict"] != "holds"}


def both(aleatoric, epistemic):
    return {name: {"aleatoric": aleatoric, "epistemic": epistemic} for name in FOREIGN}


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({}, {}),
        ({"scatter": 0.1}, {}),
        ({"accuracy": RISING}, {"H1": "fails", "H2": "fails"}),
        ({"accuracy": [1] * 5}, {"H1": "fails", "H2": "fails"}),
        ({"poisson_total": [0, 0.5, 0.25, 0.75, 1]}, {}),  # Spearman is exactly −0.9.
        ({"poisson_total": [0, 0.5, 0.25, 1, 0.75]}, {"H2": "partial"}),
        ({"box_aleatoric": [0, 0.5, 1, 0.91, 0.95]}, {}),
        ({"box_aleatoric": [0, 0.5, 1, 0.89, 1]}, {"H4": "fails"}),
        ({"gaussian_aleatoric": [0, -0.2, 0.3, 0.6, 1]}, {"H3": "partial"}),
        ({"gaussian_aleatoric": [0, 0.001, 0.002, 0.003, 0.004], "scatter": 0.1}, {"H3": "partial"}),
        ({"foreign": both(0.25, 1)}, {}),
        ({"foreign": both(0.26, 1)}, {"H5": "fails"}),
        ({"foreign": {"cifar10": {"aleatoric": -0.3, "epistemic": 1}}}, {"H5": "partial"}),
        ({"box_epistemic": [0, 0.1, 0.3, 0.1, 0]}, {"H6": "partial"}),
        ({"foreign": {"cifar10": {"aleatoric": 0, "epistemic": 0.001}}, "scatter": 0.05}, {"H7": "partial"}),
        ({"foreign": {"cifar10": {"aleatoric": 0, "epistemic": -0.1}}}, {"H6": "fails", "H7": "partial"}),
        ({"foreign": both(0, -1)}, {"H6": "fails", "H7": "fails"}),
        # Shrinking a part to nothing passes nothing.
        ({"aleatoric": FLAT}, {"H3": "fails", "H4": "fails", "H5": "fails"}),
        ({"foreign": both(0, 0)}, {"H6": "fails", "H7": "fails"}),
    ],
)
def test_known_answers(arguments, expected):
    assert unmet(**arguments) == expected


HARD_AND_EASY = {"notmnist": {"aleatoric": 0, "epistemic": 0.4}, "cifar10": {"aleatoric": 0, "epistemic": 2}}
LEAKING = {"foreign": HARD_AND_EASY, "box_epistemic": [0, 0.1, 0.2, 0.2, 0.2]}


def test_an_easy_set_hid_a_hard_one_only_under_the_earlier_rule():
    alone = judged(replace(PLAN, foreign=["notmnist"]), **LEAKING)["H6"]
    today, earlier = (judged(plan, **LEAKING)["H6"] for plan in (PLAN, replace(PLAN, rule=POOLED)))
    assert [row["verdict"] for row in (alone, today, earlier)] == ["partial", "partial", "holds"]
    assert [row["cases"][2]["effect"] for row in (today, earlier)] == pytest.approx([0.2 / 0.4, 0.2 / 1.2])
    assert today["cases"][2]["against"] == "notmnist"


@given(st.lists(st.floats(-1, 1), min_size=4, max_size=4), st.floats(0, 0.3))
def test_adding_a_set_never_improves_h6_and_makes_nothing_hold(changes, leak):
    foreign = {name: {"aleatoric": changes.pop(), "epistemic": changes.pop()} for name in FOREIGN}
    arguments = {"foreign": foreign, "scatter": 0.05, "box_epistemic": [0, 0, 0, 0, leak]}
    before, after = judged(replace(PLAN, foreign=["notmnist"]), **arguments), judged(**arguments)
    cases = zip(before["H6"]["cases"], after["H6"]["cases"], strict=True)
    assert all(old["passed"] >= new["passed"] for old, new in cases)
    assert all(before[name]["verdict"] == "holds" for name, row in after.items() if row["verdict"] == "holds")


def test_the_interval_of_h6_allows_for_either_set_being_the_weakest():
    """The smaller of two noisy means is below each of them, so equal sets give a larger leak than one alone."""
    arguments = {"foreign": both(0, 1), "scatter": 0.5, "box_epistemic": [0, 0, 0, 0, 1]}
    one, two = (judged(plan, **arguments)["H6"]["cases"][2] for plan in (replace(PLAN, foreign=["cifar10"]), PLAN))
    assert two["effect"] == pytest.approx(1)
    assert one["interval"][0] < two["interval"][0] < 1 < two["interval"][1]


def test_each_kind_is_judged_on_its_own_sets():
    plan = replace(PLAN, near=["notmnist"])
    far, near = (judged(plan, kind=kind, **LEAKING) for kind in ("far", "near"))
    assert {name: row["verdict"] for name, row in far.items()} == dict.fromkeys(["H5", "H6", "H7"], "holds")
    assert (near["H6"]["verdict"], [case["shift"] for case in near["H7"]["cases"]]) == ("partial", ["notmnist"])
    few = judged(replace(plan, counts=plan.counts | {"notmnist": 50}), kind="near")["H7"]
    assert (few["verdict"], few["left_out"], "no near set" in few["sentence"]) == ("undecided", ["notmnist"], True)


def test_effects_and_intervals():
    rows = judged(foreign=both(0.2, 1), scatter=0.1)
    assert rows["H5"]["cases"][0]["effect"] == pytest.approx(0.2)
    half_width = 1.96 * 0.1 * (2 / 200) ** 0.5  # Of a difference between two independent means.
    assert rows["H7"]["cases"][0]["interval"] == pytest.approx([1 - half_width, 1 + half_width], abs=0.004)


def test_the_bootstrap_is_paired():
    """A tiny rise of every image is certain, however much the images differ from each other."""
    plan = replace(PLAN, levels={"box": [0, 1]}, foreign=[])
    images = torch.linspace(0, 1, 200, dtype=torch.float64)
    columns = ("accuracy", "variance_aleatoric", "variance_epistemic", "variance_total")
    records = {each: dict.fromkeys(columns, images + 1e-4 * each.level) for each in plan.curve("fixed", "box")}
    assert judge(plan, records, "fixed", "variance")[3]["verdict"] == "holds"


def test_what_cannot_be_decided_says_why():
    few = judged(replace(PLAN, counts=PLAN.counts | {"mnist": 99}))
    assert all(row["verdict"] == "undecided" and "100 images" in row["sentence"] for row in few.values())
    no_box = replace(PLAN, levels={name: PLAN.levels[name] for name in ("gaussian", "poisson")})
    assert unmet(plan=no_box) == dict.fromkeys(["H1", "H2", "H4", "H5", "H6"], "undecided")
    assert unmet(epistemic=[np.nan] * 5) == dict.fromkeys(["H6", "H7"], "undecided")


def test_a_small_foreign_set_is_left_out_and_named():
    row = judged(replace(PLAN, counts=PLAN.counts | {"cifar10": 20}), {"cifar10": {"aleatoric": 9, "epistemic": 0}})[
        "H5"
    ]
    assert (row["verdict"], row["left_out"]) == ("holds", ["cifar10"])
    assert "CIFAR-10" in row["sentence"]


def test_spearman_matches_scipy_with_ties():
    first, second = torch.randint(5, (2, 30, 4), generator=torch.Generator().manual_seed(0)).double()
    expected = [stats.spearmanr(first[:, column], second[:, column]).statistic for column in range(4)]
    assert spearman(first, second).tolist() == pytest.approx(expected)
