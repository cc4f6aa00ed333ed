import pytest
import torch

from core import decompose, load_dataset, load_model, shift
from core.backbones.lenet import stacked as lenet
from core.measures.metrics import auroc
from core.methods import shift_aware
from core.methods.fitting import train
from core.methods.method import recipe_for
from core.study.planning import make_plan
from core.study.run import run_study
from core.training import outliers
from scripts.held_out import HELD_OUT


def test_outlier_targets_have_the_aleatoric_part_of_clean_images():
    clean = torch.randn(10, 30, 10, generator=torch.Generator().manual_seed(0)).mul(4).softmax(2)
    targets = shift_aware.outlier_targets(clean)
    assert targets.argmax(1).tolist() == list(range(10))
    assert float(decompose(targets[:, None]).aleatoric) == pytest.approx(
        float(decompose(clean).aleatoric.mean()), rel=1e-4
    )


def test_separated_members_answer_as_their_heads(digits):
    branched = lenet.Architecture(1, 50)
    networks = torch.randn(2, sum(branched.sizes), generator=torch.Generator().manual_seed(0)) / 10
    heads = lenet.logits(digits[:3], branched.unflatten(networks))
    members = lenet.logits(
        digits[:3], lenet.Architecture(1, 10).unflatten(shift_aware.separate(networks, branched, 10))
    )
    torch.testing.assert_close(members[7], heads[1, :, 20:30])


@pytest.mark.parametrize("method", ["shift-aware", "open-set"])
def test_training_reads_no_other_data(monkeypatch, method):
    sets = set()
    monkeypatch.setattr(
        "core.training.splits.load_dataset", lambda name, *split: sets.add(name) or load_dataset(name, *split)
    )
    train("mnist-sample", recipe_for("mnist-sample", method, epochs=1, images=150), "cpu")
    assert sets == {"mnist-sample"}


@pytest.mark.parametrize("family", [*dict.fromkeys(outliers.TRAINING), *HELD_OUT.values()])
def test_outliers_are_seeded_pictures(family):
    first, again = (outliers.outliers(50, 3, [family], torch.Generator().manual_seed(1)) for _ in range(2))
    assert first.equal(again)
    assert (first.shape, float(first.min()), float(first.max())) == ((50, 3, 32, 32), 0, 1)


def test_all_seven_hold_on_the_far_samples_and_the_caveat_is_kept(tmp_path, digits):
    from core.figures.panels import Selection
    from core.figures.tables import scoreboard_html
    from core.study.exports import verdicts_json

    model = load_model("mnist-shift-aware", "cpu")
    study = run_study(model, make_plan(model, "mnist-sample", shifts=["gaussian", "poisson", "box"]), tmp_path)
    far = [row for sampling in ("fixed", "random") for row in study.verdict_rows(sampling, "variance", "far")]
    assert [row["verdict"] for row in far] == ["holds"] * 14
    for text in (scoreboard_html(Selection((study,))), verdicts_json(study, ["variance"])):
        assert "saw the shifts gaussian, poisson, box, rotation" in text
        assert "trained in" in text
    noisy, letters = shift(digits, "gaussian", 0.7), load_dataset("letters-sample").images
    assert auroc(*(decompose(model.predict(each)).epistemic for each in (noisy, letters))) > 0.95
