import json
from dataclasses import replace

import pytest
import torch
from scipy.stats import spearmanr

from core import decompose, load_dataset, load_model
from core.analysis.one_image import predict_one
from core.analysis.settings import Settings
from core.analysis.triage import Row
from core.training.recipe import Recipe
from core.training.splits import split
from scripts import check_more_data, check_triage, write_tables
from scripts.check_more_data import CLASSES, judge, training_sets
from scripts.check_people import agreement, peoples_doubt
from scripts.check_tables import paired_gain
from scripts.checking import Trainer

LABELS = torch.arange(1000) % 10


def test_peoples_doubt_is_the_chance_that_two_labels_differ():
    counts = torch.tensor([[50, 0, 0], [0, 0, 47], [25, 25, 0], [1, 1, 2]])
    assert peoples_doubt(counts).tolist() == [0, 0, 0.5, 0.625]


def test_agreement_is_scipys_rank_correlation_with_ties():
    generator = torch.Generator().manual_seed(0)
    probs = (2 * torch.randn(5, 400, 3, generator=generator)).softmax(2)
    parts = decompose(probs)
    doubt = (parts.aleatoric + 0.1 * torch.randn(400, generator=generator)).clamp_min(0.35)
    found = agreement(probs, doubt, "variance")
    for part in ("aleatoric", "epistemic"):
        value, low, high = found[part]
        assert value == pytest.approx(spearmanr(getattr(parts, part), doubt).statistic, abs=1e-4)
        assert value - 0.15 < low < value < high < value + 0.15
    assert found["lead"][1] > 0
    alone = agreement(probs[:1], doubt, "variance")
    assert alone["aleatoric"]
    assert alone["epistemic"] is alone["lead"] is None


def answers(epistemic, aleatoric=0.02):
    """Two draws over two classes, with exactly these parts of the variance."""
    spread = (torch.as_tensor(epistemic).double().expand(len(LABELS)) / 2).sqrt()
    mean = 0.5 + (0.25 - aleatoric / 2 - spread**2).sqrt()
    first = torch.stack([mean - spread, mean + spread])
    return torch.stack([first, 1 - first], dim=2)


def experiment(unseen=0.05, left=(0, 0, 0), flipped=(0.01, 0.4)):
    """Every digit has an epistemic part of 0.01, and a held-out one has `unseen`."""
    probs = {
        "all": answers(
            0.01 + sum(0.04 * share * (label == LABELS) for label, share in zip(CLASSES, left, strict=True)), 0.3
        )
    }
    for label in CLASSES:
        probs[f"none {label}"] = probs[f"few {label}"] = answers(torch.where(label == LABELS, unseen, 0.01), 0.3)
    return probs | {"flipped": answers(*flipped)}


@pytest.mark.parametrize(
    ("left", "verdict"), [((0, 0.1, 0.2), "holds"), ((0, 0, 0.5), "partial"), ((1, 1, 1), "fails")]
)
def test_the_gap_on_a_held_out_digit_must_close(left, verdict):
    found = judge(experiment(left=left), LABELS, "variance")["held_out"]
    assert found["verdict"] == verdict
    # The other digits' level includes the two other held-out ones.
    assert found["cases"][2]["left"][0] == pytest.approx(left[2] - sum(left[:2]) / 9, abs=1e-3)


@pytest.mark.parametrize(
    ("flipped", "verdict", "leak"),
    [
        ((0.018, 0.4), "holds", 0.2),
        ((0.03, 0.4), "partial", 0.5),
        ((0.01, 0.2), "partial", 0),
        ((0.03, 0.2), "fails", 0.5),
    ],
)
def test_flipped_labels_must_raise_the_aleatoric_part_alone(flipped, verdict, leak):
    found = judge(experiment(flipped=flipped), LABELS, "variance")["flipped"]
    assert (found["verdict"], found["leak"][0]) == (verdict, pytest.approx(leak, abs=1e-3))


def test_an_epistemic_part_that_ignores_the_held_out_digit_passes_nothing_and_one_draw_is_undecided():
    found = judge(experiment(unseen=0.005), LABELS, "variance")
    assert found["held_out"]["verdict"] == "fails"
    assert (found["flipped"]["epistemic"]["passed"], found["flipped"]["leak"]) == (False, None)
    found = judge({name: probs[:1] for name, probs in experiment().items()}, LABELS, "variance")
    assert [each["verdict"] for each in found.values()] == ["undecided"] * 2


def test_each_training_set_differs_from_the_whole_only_as_its_name_says():
    data = load_dataset("mnist-sample")
    sets = {name: pair for name, *pair in training_sets(data, data)}
    assert [int((each.labels != data.labels).sum()) for each in sets["flipped"]] == [200, 200]
    for label in CLASSES:
        for amount, count in (("none", 0), ("few", check_more_data.FEW)):
            expected = data.labels.bincount().tolist()
            expected[label] = count
            training, held = sets[f"{amount} {label}"]
            assert training.labels.bincount().tolist() == expected
            assert label not in held.labels


@pytest.fixture(scope="module")
def shuffled():
    data = load_dataset("mnist-sample")
    return data.take(data.shuffled_order(0))


@pytest.mark.parametrize("absent", [0, 9])
def test_a_trainer_keeps_the_given_split_and_every_class_in_its_place(shuffled, absent):
    data = check_more_data.with_few(shuffled, absent, 0)
    training, held = data.take(torch.arange(100)), data.take(torch.arange(100, 140))
    used = split(Trainer(training, held, epochs=1).data, Recipe()).training

    def contents(data):
        return sorted(zip(data.images.sum((1, 2, 3)).tolist(), data.labels.tolist(), strict=True))

    assert (used.classes, contents(used)) == (training.classes, contents(training))


def test_methods_share_their_start(shuffled):
    trainer = Trainer(shuffled.take(torch.arange(100)), shuffled.take(torch.arange(100, 140)), epochs=1)
    laplace, point = trainer.model("laplace"), trainer.model("point")
    assert (laplace.card.lineage.images, sum(laplace.card.yardstick.counts)) == (100, 20)
    assert laplace.card.lineage.history == point.card.lineage.history


def test_the_more_data_check_runs_from_training_to_verdicts(shuffled, monkeypatch):
    for name, value in {"IMAGES": 300, "HELD": 40, "EPOCHS": 5, "CLASSES": (2,)}.items():
        monkeypatch.setattr(check_more_data, name, value)
    result = check_more_data.check(["dropout"], shuffled.take(torch.arange(340)), shuffled.without(range(800)))
    found = json.loads(json.dumps(result, allow_nan=False))["dropout"]
    aleatoric = found["measures"]["variance"]["flipped"]["aleatoric"]
    assert found["accuracy"] > 0.6
    assert aleatoric["after"][0] > aleatoric["before"][0]


def test_triage_reads_the_pool_in_order_and_advises_the_unfamiliar_images(shuffled):
    model, letters = load_model("mnist-shift-aware", "cpu"), load_dataset("fashion-mnist-sample").take(torch.arange(6))
    pool = shuffled.take(torch.arange(12))
    pool = replace(pool, pixels=pool.pixels.copy())
    pool.pixels[::2] = letters.pixels
    rows = check_triage.triaged(model, pool)
    direct = [predict_one(model, image, Settings()) for image in pool.images]
    assert [row.probability for row in rows] == pytest.approx([each.confidence for each in direct], abs=0.01)
    assert check_triage.choices(rows, 0)["triage"].tolist() == [0, 2, 4, 6, 8, 10]


def test_every_way_of_choosing_gets_triages_budget():
    told = [(0.9, "collect more like it"), (0.4, "relabel or retake"), (0.5, "collect more like it"), (0.99, "")]
    chosen = check_triage.choices([Row("", probability=top, advice=advice) for top, advice in told], 0)
    assert (chosen["triage"].tolist(), chosen["softmax"].tolist()) == ([0, 2], [1, 2])
    assert len(chosen["random"].unique()) == 2


def test_a_paired_gain_has_students_interval():
    # The differences 1, 2 and 3 have a standard error of 1/√3, and t is 4.303 for two degrees of freedom.
    assert paired_gain([11, 52, 93], [10, 50, 90]) == pytest.approx([2, -0.484, 4.484], abs=1e-3)


def test_only_a_marked_table_is_rewritten():
    text = write_tables.with_tables("| mine |\n\n<!-- table: people -->\n| old |\n| --- |\n\nAfter.\n")
    assert text == f"| mine |\n\n{write_tables.table('people')}\nAfter.\n"


def test_the_manuals_tables_are_up_to_date():
    for page in write_tables.PAGES:
        text = page.read_text(encoding="utf-8")
        assert write_tables.with_tables(text) == text, "Run python -m scripts.write_tables"
