import shutil
from dataclasses import replace

import safetensors.torch
import torch

from core import decompose, load_dataset, load_model
from core.measures.missed import UNMEASURED, Missed, missed_statement, updated, worst_statement
from core.methods.model_files import model_path
from core.training.foreign import measured
from scripts import measure_missed


def test_sets_are_named_apart_with_the_most_missed_first():
    far = [Missed("a", False, 1, 1000), Missed("b", False, 300, 1000), Missed("c", False, 3, 20)]
    assert missed_statement([*far, Missed("d", False, 0, 500), Missed("e", True, 52, 100)]) == (
        "Foreign images missed (read as sure): near, 52% of e; "
        "far, 30% of b, 3 in 20 of c, under 1% of a and no more of any other set."
    )
    assert missed_statement(far[1:2]).endswith("near, not measured; far, 30% of b.")
    assert worst_statement(far).endswith("at worst: near, not measured; far, 30% of b.")
    assert missed_statement([]) == UNMEASURED


def test_two_sets_of_one_title_do_not_hide_each_other():
    later = [Missed("val", False, 90, 100), Missed("val", False, 0, 100)]
    assert updated([Missed("val", False, 5, 100)], later) == tuple(later)


def test_the_figure_is_the_share_that_a_plain_loop_reads_as_sure(model):
    yardstick, data = measured(model, most=50).card.yardstick, load_dataset("characters-sample")
    parts = [decompose(model.predict(data.images[index])) for index in data.shuffled_order(0)[:50]]
    sure = sum(yardstick.read(float(each.total), float(each.epistemic)) == "sure" for each in parts)
    assert Missed("Characters (sample)", True, sure, 50) in yardstick.missed


def test_a_damaged_download_does_not_cost_the_model(model, own_folders):
    (own_folders / "data").mkdir()
    (own_folders / "data/notmnist.npz").write_text("damaged")
    measured(model, say=(lines := []).append, most=2)
    assert len(lines) == 1 and "notmnist.npz is damaged" in lines[0]


def test_the_rebuild_step_changes_nothing_but_the_figures(tmp_path, monkeypatch):
    path, sample = shutil.copy(model_path("mnist-point"), tmp_path / "copy.safetensors"), load_dataset("letters-sample")
    monkeypatch.setattr(measure_missed, "load_dataset", lambda name: replace(sample, name=name))
    monkeypatch.setattr(measure_missed, "MOST", 10)
    before, tensors = load_model(path, "cpu"), safetensors.torch.load(path.read_bytes())
    measure_missed.measure(path)
    after = load_model(path, "cpu")
    torch.testing.assert_close(safetensors.torch.load(path.read_bytes()), tensors, rtol=0, atol=0)
    assert (after.card.lineage, after.card.yardstick.reader) == (before.card.lineage, before.card.yardstick.reader)
    titles = [(each.title, each.is_near) for each in after.card.yardstick.missed]
    assert titles == [("Omniglot", True), ("notMNIST", False), ("CIFAR-10", False), ("Fashion-MNIST", False)]
