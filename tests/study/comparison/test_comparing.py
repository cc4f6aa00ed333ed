"""`compare` and its command, on small networks and functions."""

import numpy as np
import pytest
import torch
from torch import nn

from core import DoubtscopeError, audit, compare, evaluate, load_dataset, load_model, quiet, train, wrap
from core.data.pixels import resize
from core.figures.paper.result import Comparison
from core.measures import metrics
from core.study.comparison import together
from core.study.comparison.comparing import Comparing

DIGITS, LETTERS = load_dataset("mnist-sample"), load_dataset("letters-sample").images[:30]
TRAINING, DATA = ((DIGITS.images[part], DIGITS.labels[part]) for part in (slice(100), slice(100, 140)))
MEANS = torch.stack([DIGITS.images[200:][DIGITS.labels[200:] == digit].mean(0).flatten() for digit in range(10)])
SMALL = {"foreign": LETTERS, "quick": True, "shifts": ["gaussian"]}


@pytest.fixture(autouse=True)
def without_exports(request, monkeypatch, tmp_path):
    """Drawing the figures takes longer than these comparisons. The command's test draws them."""
    monkeypatch.chdir(tmp_path)
    if "run" not in request.fixturenames:
        monkeypatch.setattr(Comparison, "save", lambda self, folder: None)


def nearest_mean(images):
    return (-torch.cdist(resize(images, 32, 32).mean(1).flatten(1), MEANS)).softmax(1)


class Watched:
    """A function that keeps the images it was given."""

    def __init__(self, power=1, fails_after=None):
        self.power, self.fails_after, self.seen = power, fails_after, []

    def __call__(self, images):
        self.seen.append(images)
        if self.fails_after and self.count > self.fails_after:
            raise RuntimeError("out of\ncoffee")
        return (self.power * nearest_mean(images).log()).softmax(1)

    @property
    def count(self):
        return sum(map(len, self.seen))

    def batches(self, length):
        return [each for each in self.seen if len(each) == length]


def compared(methods, data=DATA, out=None, **options):
    with quiet():
        return compare(methods, data, out, **SMALL | options)


def test_the_figures_are_those_of_each_methods_own_study(model):
    result = compared({"bayes": model, "means": nearest_mean}, "mnist-sample", foreign=(), shifts=None)
    [study], row = result.studies["bayes"], result.table.loc["bayes"]
    for against in ("clean", "noisy"):
        rows = study.rows("detection", measure="variance", part="epistemic", against=against)
        for kind in ("near", "far"):
            aurocs = [each["auroc"] for each in rows if (each["foreign"] in study.plan.near) == (kind == "near")]
            assert row[f"auroc_{kind}_{against}"] == pytest.approx(min(aurocs))
    verdicts = {each["hypothesis"]: each for each in study.verdict_rows("fixed", "variance")}
    for name in ("H5", "H6"):
        assert row[f"leak_{name.lower()}"] == pytest.approx(max(case["effect"] for case in verdicts[name]["cases"]))
    assert result.verdicts.loc["bayes"].to_dict() == {name: each["verdict"] for name, each in verdicts.items()}
    with quiet():
        alone = audit(model, "mnist-sample", "alone", quick=True, shifts=["gaussian"])
    for metric in ("accuracy", "nll", "ece", "aurc"):
        assert row[metric] == pytest.approx(alone.mean(alone.plan.conditions[0], metric, "variance")[0], abs=1e-6)
    assert set(map(str, result.table.dtypes)) == {"float64"}
    assert result.table["milliseconds"].gt(0).all()
    assert result.ties["accuracy"].to_dict() == {"bayes": True, "means": False}


def test_models_of_other_sizes_and_channels_get_the_same_noisy_pictures():
    small, plain, large = Watched(), Watched(), Watched()
    sizes = {"small": wrap(small, size="1x16x16"), "plain": plain, "large": wrap(large, size="3x48x48")}
    result = compared(sizes, shifts=["gaussian", "box"])
    shared = plain.batches(40)
    assert len(shared) > 8
    for watched, side in ((small, 16), (large, 48)):
        for own, given in zip(watched.batches(40), shared, strict=True):
            assert torch.allclose(own, resize(given, side, side).expand_as(own))
    assert "The images were prepared and shifted at 1x32x32, and then resized for small, large." in result.notes


def test_each_model_is_judged_in_the_order_of_its_own_classes():
    backwards = wrap(lambda images: nearest_mean(images).flip(1), classes=list("9876543210"))
    table = compared({"forwards": nearest_mean, "backwards": backwards}).table.drop(columns="milliseconds")
    assert table.loc["forwards", "accuracy"] > 0.6
    assert table.loc["backwards"].tolist() == pytest.approx(table.loc["forwards"].tolist())


class Counting(nn.Module):
    images = 0  # A model keeps a copy of its module, so the class counts.

    def forward(self, images):
        Counting.images += len(images)
        return images


@pytest.fixture(scope="module")
def heads():
    with torch.random.fork_rng():
        torch.manual_seed(0)
        module = nn.Sequential(Counting(), nn.AvgPool2d(4), nn.Flatten(), nn.Linear(64, 32), nn.Linear(32, 10))
    with quiet():
        return {
            f"{method} {seed}": train(TRAINING, method, backbone=module, seed=seed, device="cpu", epochs=epochs)
            for method, epochs in (("laplace", None), ("point", None), ("last-layer", 2), ("ensemble", None))
            for seed in range(2)
        }


def test_eight_heads_on_one_module_take_the_passes_and_the_shifts_of_one(heads, monkeypatch):
    shifted, shift = [], together.shifted_images
    monkeypatch.setattr(together, "shifted_images", lambda *given: shifted.append(given[1].condition) or shift(*given))

    def cost(methods, out):
        Counting.images, shifted[:] = 0, []
        result = compared(methods, out=out)
        return result, Counting.images, sum(bool(each.level) for each in shifted)

    one, *single = cost({"ensemble 1": heads["ensemble 1"]}, "one")
    eight, *all_eight = cost(heads, "eight")
    assert all_eight == single
    assert min(single) > 0
    assert eight.names == list(heads)
    assert eight.table.loc["ensemble 1"].dropna()[:-1].equals(one.table.loc["ensemble 1"][:-1])


def test_a_shared_pass_counts_in_every_methods_time(heads, monkeypatch):
    monkeypatch.setattr("time.perf_counter", lambda: Counting.images / 1000)  # A pass takes a millisecond an image.
    result = compared(dict(list(heads.items())[:3]))
    assert result.table["milliseconds"].tolist() == pytest.approx([1, 1, 1])


def test_images_that_one_model_trained_on_are_left_out_for_all(heads):
    watched, both = Watched(), (DIGITS.images[:140], DIGITS.labels[:140])
    result = compared({"function": watched, "head": heads["point 0"]}, both)
    assert 40 <= result.settings.images < 60
    assert any(f"Left out: {140 - result.settings.images} images" in note for note in result.notes)
    assert len({each.plan.fingerprints["own"] for [each] in result.studies.values()}) == 1


def test_a_later_method_runs_alone_and_a_changed_one_runs_again():
    data, old, new = (DIGITS.images[:300], DIGITS.labels[:300]), Watched(), Watched(2)
    first = compared({"old": old}, data, "out", images=300)
    old.seen.clear()
    second = compared({"old": old, "new": new}, data, "out", images=300)
    assert old.count < new.count / 10
    assert second.table.loc["old"].equals(first.table.loc["old"])
    old.power = 2
    third = compared({"old": old}, data, "out", images=300)
    assert third.table.loc["old", "nll"] == second.table.loc["new", "nll"] != first.table.loc["old", "nll"]
    assert first.studies["old"][0].is_finished


def test_an_interrupted_comparison_resumes_to_the_same_figures():
    class Stopping:
        def __init__(self, label, total):
            self.label = label

        def __enter__(self):
            return lambda done: self.label == "Conditions" and done == 4 and pytest.fail("stopped")

        def __exit__(self, *error):
            pass

    resumed, whole = Watched(), Watched()
    with pytest.raises(pytest.fail.Exception):
        compared({"a": resumed}, bar=Stopping)
    resumed.seen.clear()
    tables = [compared({"a": x}, out=out).table.iloc[:, :-1] for x, out in ((resumed, None), (whole, "whole"))]
    assert tables[0].equals(tables[1])
    assert resumed.count <= whole.count - 3 * 40


def test_other_data_gets_another_default_folder_and_each_is_found_again():
    results = [compared([nearest_mean], data) for data in (DATA, TRAINING, DATA)]
    assert [each.folder.name for each in results] == ["comparison", "comparison-2", "comparison"]
    assert results[2].table.equals(results[0].table)
    assert [each.settings.images for each in results] == [40, 100, 40]


def test_each_failure_is_one_line_that_names_the_method_and_the_others_are_kept():
    methods = {
        "logits": lambda images: nearest_mean(images).log(),
        "good": nearest_mean,
        "late": Watched(fails_after=230),
        "missing": "no-such-model",
        "three classes": lambda images: nearest_mean(images)[:, :3].softmax(1),
    }
    said = []
    result = compared(methods, say=said.append)
    assert result.names == ["good"]
    assert result.failures.keys() == methods.keys() - {"good"}
    for name, line in result.failures.items():
        assert line.startswith(name)
        assert "\n" not in line
        assert said.count(line) == 1
    assert "out of coffee" in result.failures["late"]


@pytest.mark.parametrize(
    ("methods", "options", "message"),
    [
        ({}, {}, "no method"),
        ({"a": []}, {}, "either bare modules"),
        ({"a": [nn.Flatten(), nearest_mean]}, {}, "either bare modules"),
        ({"a": [nearest_mean] * 2}, {"seeds": 3}, "a has 2 models"),
        ([nearest_mean], {"seeds": [1, 1]}, "given twice"),
        ([nearest_mean], {"scores": ["nothing"]}, "Unknown score"),
        ([nearest_mean] * 2, {"shifts": ["nothing"]}, r"^Unknown shift 'nothing'[^U]*$"),
        ({"a": 3}, {}, "^a: "),
    ],
)
def test_bad_arguments_get_one_line(methods, options, message):
    with pytest.raises(DoubtscopeError, match=message):
        compared(methods, **options)


def test_numpys_whole_numbers_are_stored_as_plain_ones():
    one = np.int64(1)
    assert compared([nearest_mean], seed=one, seeds=one, draws=one, images=20 * one).settings.seeds == [1]
    assert evaluate(nearest_mean(DATA[0]), DATA[1], seed=one, out="stored", say=id).folder.name == "stored"


def test_a_folder_with_other_work_is_left_alone(tmp_path):
    (tmp_path / "report.html").write_text("mine")
    with pytest.raises(DoubtscopeError, match=r"already has report\.html"):
        compared([nearest_mean], out=tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["report.html"]


def test_seeds_change_the_noise_but_not_the_images_and_a_list_has_a_model_for_each():
    result = compared({"same": nearest_mean, "trained": [Watched(1), Watched(2), Watched(3)]})
    assert result.settings.seeds == [0, 1, 2]
    assert result.spread.loc["same", "nll"] == pytest.approx(0, abs=1e-6)
    assert result.spread.loc["same", "auroc_far_noisy"] > 0
    assert result.spread.loc["trained", "nll"] > 0.01
    # The seeds hold the same images, so they must not narrow the interval.
    once = compared({"same": nearest_mean}).intervals.loc["same", "nll"]
    assert result.intervals.loc["same", "nll"].high == pytest.approx(once.high)


def test_a_list_of_bare_modules_stays_an_ensemble():
    members = [nn.Sequential(nn.Flatten(), nn.Linear(1024, 10)) for _ in range(3)]
    result = compared({"ensemble": members}, skip_check=True)
    assert (result.settings.seeds, result.settings.draws) == ([0], {"ensemble": 3})


def test_a_score_is_a_row_that_ranks_clean_foreign_and_noisy_images():
    def doubt(probs):
        return 1 - probs.mean(0).square().sum(1)

    point = load_model("mnist-point", "cpu")
    scores = ["energy", "mahalanobis", {"doubt": doubt, "point + ink": lambda images: images.mean((1, 2, 3))}]
    result = compared({"point": point, "means": nearest_mean}, scores=scores)
    assert result.names == [
        *("point", "point + energy", "point + mahalanobis", "point + doubt", "point + ink", "means", "means + doubt")
    ]
    assert list(result.failures) == ["means + energy", "means + mahalanobis"]
    table = result.table.drop(columns="milliseconds")
    assert table.loc["means + doubt"].tolist() == pytest.approx(table.loc["means"].tolist())
    ink = [each.mean((1, 2, 3)) for each in (DATA[0], LETTERS)]
    assert table.loc["point + ink", "auroc_far_clean"] == pytest.approx(metrics.auroc(*ink))
    catches = result.studies["point"][0].rows("decisions", measure="variance")[0]["catches"]["foreign"]
    for name in ("energy", "mahalanobis"):
        assert table.loc[f"point + {name}", "auroc_far_clean"] == pytest.approx(catches[name]["auroc"])
    assert result.ranked_by.loc["point + ink"].tolist() == ["ink", "ink"]


def test_a_stored_score_is_used_again_unless_it_has_changed():
    sign, calls = [1], []

    def ink(images):
        calls.append(len(images))
        return sign[0] * images.mean((1, 2, 3))

    def auroc():
        calls.clear()
        return compared({"a": nearest_mean}, scores=[ink]).table.loc["a + ink", "auroc_far_clean"]

    first = auroc()
    assert (auroc(), calls[-2:]) == (first, [40, 30])  # Only the clean and the foreign probes.
    sign[0] = -1
    assert auroc() == pytest.approx(1 - first)


def test_a_score_that_changes_only_for_foreign_images_runs_again():
    flagged = []

    def listed(images):
        return torch.tensor([any(map(image.equal, flagged)) for image in images]).float()

    def auroc():
        return compared({"a": nearest_mean}, scores=[listed]).table.loc["a + listed", "auroc_far_clean"]

    assert auroc() == 0.5
    flagged += LETTERS
    assert auroc() > 0.5


def test_an_own_shift_makes_the_noisy_images_and_no_shift_leaves_those_columns_out():
    table = compared([nearest_mean], shifts={"blank": lambda images: 0 * images}).table
    guess = nearest_mean(torch.zeros(1, 1, 32, 32)).argmax()
    assert table["accuracy_noisy"].item() == pytest.approx(float((DATA[1] == guess).double().mean()))
    assert not [name for name in compared([nearest_mean], shifts=[]).table if "noisy" in name]


def test_a_finished_study_is_a_method_if_it_took_the_same_images():
    with quiet():
        same, other = (audit(nearest_mean, DATA, f"study-{seed}", seed=seed, **SMALL) for seed in range(2))
    result = compared({"same": same, "live": nearest_mean, "other": other})
    assert result.table.loc["same"][:-1].equals(result.table.loc["live"][:-1])
    assert result.failures == {"other": "other: Its study took other seeds and images than the other methods."}
    alone = compared({"same": same, "other": other}, scores=["softmax"])
    assert (alone.names, set(alone.failures)) == (["same"], {"other", "same + softmax", "other + softmax"})
    assert compared({"same": same}).folder == alone.folder


def test_a_models_name_comes_before_a_studys_folder_and_one_draw_is_ranked_under_any_measure(tmp_path):
    (tmp_path / "mnist-point").mkdir()
    (tmp_path / "mnist-point/study.json").touch()
    result = compared(["mnist-point"], measure="thesis", scores="total")
    assert result.ranked_by.loc["mnist-point"].tolist() == ["softmax", "softmax"]
    assert result.table.loc["mnist-point", "auroc_far_clean"] > 0.8
    assert list(result.failures) == ["mnist-point + total"]


def test_a_comparison_in_memory_writes_nothing(tmp_path):
    result = Comparing(DATA, in_memory=True, **SMALL).run([nearest_mean])
    assert (result.folder, list(tmp_path.iterdir())) == (None, [])
    assert result.studies["nearest_mean"][0].is_finished


def test_the_command_prints_the_table_and_its_status_tells_of_a_failure(run, project, tmp_path):
    options = "--data", project / "val", "--foreign", project / "other", "--quick", "--images", 20, "--shifts", "box"
    status, out, err = run("compare", "mnist-point", f"mine={project}/my_net.py:build", "lost=lost.py:f", *options)
    assert status == 1
    assert out.splitlines()[0].split() == ["mnist-point", "mine"]
    assert out.splitlines()[1].startswith("Accuracy")
    assert sum(line.startswith("lost: ") for line in err.splitlines()) == 1
    assert (tmp_path / "comparison/report.html").exists()
    assert run("compare", "lost=lost.py:f", *options)[0] == 2
