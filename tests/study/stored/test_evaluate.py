import math
import pickle

import numpy as np
import pandas as pd
import pytest
import safetensors.torch
import torch

from core import DoubtscopeError, decompose, evaluate
from core.measures import metrics
from core.study.comparison.files import open_comparison
from core.study.stored import arrays
from core.study.stored.arrays import open_labels, open_probabilities

LABELS = torch.arange(60) % 4


def outputs(seed, sure=3.0, images=60, draws=3):
    generator = torch.Generator().manual_seed(seed)
    shared, own = (torch.randn(count, images, 4, generator=generator) for count in (1, draws))
    return (1.5 * shared + own / (1 + sure) + sure * torch.eye(4)[torch.arange(images) % 4]).softmax(2)


CLEAN, FOREIGN, HARD, NOISY = outputs(0), outputs(1, 0, 40), outputs(2, 2, 30), outputs(3, 1)


def changed(array, place, value):
    copy = array.clone()
    copy[place] = value
    return copy


def test_the_table_has_the_metrics_own_values_however_the_array_is_cut_up(monkeypatch):
    monkeypatch.setattr(arrays, "VALUES_PER_PART", 100)
    result = evaluate(CLEAN, LABELS, foreign={"easy": FOREIGN, "hard": HARD}, near=HARD, noisy=NOISY)
    mean, right = CLEAN.mean(0), metrics.correct(CLEAN.mean(0), LABELS)
    total, own, noisy, easy, hard = (
        decompose(CLEAN).total,
        *(decompose(each).epistemic for each in (CLEAN, NOISY, FOREIGN, HARD)),
    )
    assert result.table.loc["model"].to_dict() == pytest.approx(
        {
            "accuracy": float(right.mean()),
            "accuracy_noisy": float(metrics.correct(NOISY.mean(0), LABELS).mean()),
            "nll": float(metrics.nll(mean, LABELS).mean()),
            "ece": metrics.ece(mean.amax(1), right),
            "aurc": float(metrics.risks(total, right).mean()),
            "auroc_mistakes": metrics.auroc(total[right == 1], total[right == 0]),
            "auroc_near_clean": metrics.auroc(own, hard),
            "auroc_near_noisy": metrics.auroc(noisy, hard),
            "auroc_far_clean": min(metrics.auroc(own, easy), metrics.auroc(own, hard)),
            "auroc_far_noisy": min(metrics.auroc(noisy, easy), metrics.auroc(noisy, hard)),
        },
        abs=1e-6,
    )
    assert (result.settings.far, result.settings.near) == ({"easy": 40, "hard": 30}, {"near": 30})


def test_what_cannot_be_computed_is_absent_and_never_zero():
    assert list(evaluate(CLEAN, foreign=FOREIGN).table) == ["auroc_far_clean"]
    result = evaluate({"both": CLEAN, "one": CLEAN[0]}, LABELS, foreign={"one": FOREIGN[0]})
    assert math.isnan(result.table.loc["both", "auroc_far_clean"])
    assert result.ranked_by.loc["one", "foreign"] == "total"
    assert set(result.verdicts.loc["both"]) == {"undecided"}
    with pytest.raises(DoubtscopeError, match="labels, or foreign"):
        evaluate(CLEAN)


def test_every_form_gives_the_same_table(tmp_path):
    np.save(tmp_path / "p.npy", CLEAN.numpy())
    np.savez_compressed(tmp_path / "p.npz", probs=CLEAN.numpy(), labels=LABELS.numpy(), other=FOREIGN.numpy())
    safetensors.torch.save_file({"anything": CLEAN}, tmp_path / "p.safetensors")
    pd.DataFrame(CLEAN.flatten(0, 1).double().numpy()).assign(
        draw=np.repeat(range(3), 60), label=LABELS.tolist() * 3
    ).to_csv(tmp_path / "p.csv")
    forms = {suffix: tmp_path / f"p{suffix}" for suffix in arrays.SUFFIXES}
    forms |= {"tensor": CLEAN.clone().requires_grad_(), "list": list(CLEAN), "map": np.load(forms[".npy"], "r")}
    table = evaluate(forms, forms[".npz"], foreign=dict.fromkeys(forms, f"{forms['.npz']}:other")).table
    assert len(table) == 7 and len(table.drop_duplicates()) == 1
    for labels in (
        LABELS.tolist(),
        LABELS[:, None].numpy(),
        torch.eye(4)[LABELS].bool(),
        LABELS.float(),
        forms[".csv"],
    ):
        assert open_labels(labels).equal(LABELS)


FAULTS = {
    "draws must come first": CLEAN.transpose(0, 1),
    r"shape \[60\]": CLEAN[0, :, 0],
    r"shape \[3, 0, 4\]": CLEAN[:, :0],
    "59 images for 60 labels": CLEAN[:, 1:],
    "NaN for image 41": changed(CLEAN, (2, 41, 0), math.nan),
    "sum to 2, not to 1, for image 7": changed(CLEAN, (0, 7), 0.5),
    "log-probabilities": CLEAN.log(),
    "classes 0 to 2, and the labels run from 0 to 3": CLEAN[..., :3],
    "no file": "absent.npy",
    "not an array of numbers": [[0.5, 0.5], [1.0]],
}


@pytest.mark.parametrize("words", FAULTS)
def test_a_fault_is_one_line_that_names_the_method_and_costs_only_its_row(words, monkeypatch):
    monkeypatch.setattr(arrays, "VALUES_PER_PART", 100)
    said = []
    result = evaluate({"bad": FAULTS[words], "good": CLEAN}, LABELS, say=said.append)
    assert result.names == ["good"] and said == [result.failures["bad"]] and "\n" not in said[0]
    with pytest.raises(DoubtscopeError, match=f"^bad.*{words}"):
        evaluate({"bad": FAULTS[words]}, LABELS)


@pytest.mark.parametrize(
    ("foreign", "words"),
    [
        ({"a": FOREIGN[:, :30], "b": HARD}, "30 images, and good gives 40"),
        ({"a": FOREIGN.transpose(0, 1), "b": HARD}, "draws must come first"),
        ({"a": FOREIGN[0], "b": HARD}, "1 draws, and 3 for the clean"),
        ({"a": FOREIGN}, "no outputs for the foreign set 'b'"),
    ],
)
def test_all_methods_must_answer_for_the_same_foreign_images(foreign, words):
    result = evaluate({"good": CLEAN, "bad": CLEAN}, foreign={"good": {"a": FOREIGN, "b": HARD}, "bad": foreign})
    assert result.names == ["good"] and result.failures["bad"].startswith("bad") and words in result.failures["bad"]


def test_foreign_outputs_of_several_methods_must_say_whose_they_are():
    with pytest.raises(DoubtscopeError, match="by method"):
        evaluate({"a": CLEAN, "b": CLEAN}, LABELS, foreign=FOREIGN)


def test_swapped_axes_are_found_without_labels_and_in_a_square():
    with pytest.raises(DoubtscopeError, match="draws must come first"):
        evaluate(CLEAN.transpose(0, 1), foreign=NOISY.transpose(0, 1))
    square = outputs(0, draws=60)
    assert evaluate(square, LABELS).names == evaluate(square.transpose(0, 1), LABELS, skip_check=True).names
    with pytest.raises(DoubtscopeError, match="draws must come first"):
        evaluate(square.transpose(0, 1), LABELS)


@pytest.mark.parametrize(
    ("images", "labels", "words"),
    [
        (slice(None), LABELS + 1, "counted from 1"),
        (LABELS < 3, LABELS[LABELS < 3] + 1, "counted from 1"),
        (slice(None), changed(LABELS, 3, -1), "run from -1 to 3"),
        (slice(None), LABELS / 2, "0.5 is none"),
        (slice(None), CLEAN[0], "not one-hot: image 0"),
        (slice(None), ["cat"] * 60, "not an array of numbers"),
    ],
)
def test_wrong_labels_are_refused(images, labels, words):
    with pytest.raises(DoubtscopeError, match=words):
        evaluate(CLEAN[:, images], labels)


def test_labels_without_the_first_class_pass_and_shuffled_ones_get_a_note():
    assert not evaluate(CLEAN[:, LABELS > 0], LABELS[LABELS > 0]).notes
    assert "chance" in evaluate(CLEAN, LABELS.sort().values).notes[0]


@pytest.mark.parametrize("name", ["p.pt", "p.npy", "p.npz", "objects.npy", "objects.npz", "p.safetensors"])
def test_no_pickle_is_opened(name, tmp_path):
    if name.startswith("objects"):
        (np.save if name.endswith("npy") else np.savez)(tmp_path / name, np.array([{}, {}]))
    else:
        (tmp_path / name).write_bytes(pickle.dumps(CLEAN.numpy()))
    with pytest.raises(DoubtscopeError, match=r"never opened"):
        evaluate(tmp_path / name, LABELS)


SHEETS = {
    "plain": "0.25,0.75\n1,0\n0.5,0.5\n",
    "savetxt": "# a b\n2.5e-01 7.5e-01\n1.0e+00 0.0e+00\n5.0e-01 5.0e-01\n",
    "pandas": ",0,1\n0,0.25,0.75\n1,1.0,0.0\n2,0.5,0.5\n",
    "pandas without its index": "0,1\n0.25,0.75\n1.0,0.0\n0.5,0.5\n",
    "R": '"V1","V2"\n"1",0.25,0.75\n"2",1,0\n"3",0.5,0.5\n',
    "German Excel": "\ufeffLauf 2;;\r\n\r\nDatei;ja;no\r\na.png;0,25;0,75\r\nb.png;1;0\r\nc.png;0,5;0,5\r\nEnde;;\r\n",
    "a mean below": "file,a,b\nx,0.25,0.75\ny,1,0\nz,0.5,0.5\nMean,0.58,0.42\n",
    "percent": "cat\tdog\n25%\t75%\n100%\t0%\n50%\t50%\n",
    "more columns": "id,label,pred,confidence,cat,dog\n7,1,1,0.75,0.25,0.75\n8,0,0,1,1,0\n9,1,0,0.5,0.5,0.5\n",
}


@pytest.mark.parametrize("name", SHEETS)
def test_a_csv_as_people_save_it(name, tmp_path):
    (tmp_path / "p.csv").write_bytes(SHEETS[name].encode())
    assert open_probabilities(tmp_path / "p.csv", "mine").tolist() == [[[0.25, 0.75], [1, 0], [0.5, 0.5]]]


def test_a_first_row_of_zero_and_one_is_kept_among_others_like_it(tmp_path):
    (tmp_path / "p.csv").write_text("0,1\n0.5,0.5\n1,0\n")
    assert open_probabilities(tmp_path / "p.csv", "mine").shape == (1, 3, 2)


@pytest.mark.parametrize(
    "text",
    [
        "1\n0\n1\n",
        "label\n1.0\n0.0\n1.0\n",
        ",0\n0,1\n1,0\n2,1\n",
        "0,1\n1,0\n0,1\n",
        "cat,dog,label\n0.5,0.5,Dog\n0.5,0.5,cat\n0.5,0.5,dog\n",
        SHEETS["more columns"],
    ],
)
def test_labels_in_a_csv(text, tmp_path):
    (tmp_path / "y.csv").write_text(text)
    assert open_labels(tmp_path / "y.csv").tolist() == [1, 0, 1]


@pytest.mark.parametrize(
    "text", ["0.5,0.5\nNA,NA\n0.5,0.5", "0.5,0.5\nNA,NA", "0.5,0.5\n0.5,\n0.5,0.5", "0.5,0.5\n0.5"]
)
def test_a_missing_cell_is_named(text, tmp_path):
    (tmp_path / "p.csv").write_text("a,b\n" + text)
    with pytest.raises(DoubtscopeError, match=r"mine: Row 2 of p\.csv"):
        open_probabilities(tmp_path / "p.csv", "mine")


def test_the_command_prints_and_stores_what_it_can_and_ends_with_1_if_a_method_failed(run, tmp_path):
    for name, array in {"epoch=3": CLEAN, "b": CLEAN.log(), "f": FOREIGN, "h": HARD, "y": LABELS}.items():
        np.save(tmp_path / f"{name}.npy", array.numpy())
    sets = ["--foreign", "mine=f.npy", "--near", "mine/letters=h.npy"]
    status, out, err = run("evaluate", "mine=epoch=3.npy", "b.npy", "--labels", "y.npy", *sets, "--out", "result")
    assert status == 1 and "mine" in out and err.count("b gives what look like log-probabilities") == 1
    stored = open_comparison(tmp_path / "result")
    assert "mine" in (tmp_path / "result/table.tex").read_text()
    assert stored.table.equals(evaluate({"mine": CLEAN}, LABELS, foreign=FOREIGN, near={"letters": HARD}).table)
    assert run("evaluate", "epoch=3.npy", "--foreign", "letters=f.npy")[0] == 0
    status, _, err = run("evaluate", "epoch=3.npy", "b.npy", "--foreign", "f.npy")
    assert status == 2 and "Say whose f.npy is" in err
