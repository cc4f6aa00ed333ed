import pytest
import torch

from core import decompose, explain, load_dataset, shift
from core.backbones.lenet import stacked as lenet
from core.data.shifts import SHIFTS
from core.methods import open_set
from core.methods.fitting import train
from core.methods.method import recipe_for
from core.study.planning import make_plan
from core.study.run import run_study

ARCHITECTURE = lenet.Architecture(1, 10)


def network_whose_alarms_say(odds):
    network = torch.randn(1, sum(ARCHITECTURE.sizes), generator=torch.Generator().manual_seed(0)) / 10
    hidden = ARCHITECTURE.unflatten(network)[-2]
    hidden.weight[:, : open_set.ALARMS], hidden.bias[:, : open_set.ALARMS] = 0, -30
    hidden.bias[:, 3] = odds
    return network


@pytest.mark.parametrize(("odds", "spread"), [(-1, 0), (0, 0), (2, 2 * open_set.ALARM_STD)])
def test_an_alarm_spreads_the_logits_about_those_that_training_saw(digits, odds, spread):
    network = network_whose_alarms_say(odds)
    trained, said = open_set.logits_and_odds(digits[:2], ARCHITECTURE.unflatten(network))
    assert said.tolist() == pytest.approx([odds] * 2, abs=1e-5)
    posterior = open_set.with_alarms(ARCHITECTURE, network, torch.full_like(network, 1e-9))
    drawn = posterior.fixed_logits(digits[:2], 200, 0, slice(None))
    assert float((drawn - trained).square().mean().sqrt()) == pytest.approx(spread, rel=0.05, abs=1e-4)


@pytest.mark.parametrize("data", ["mnist-sample", "own"])
def test_only_mnist_is_taught_handwriting_and_the_card_names_the_shifts(data):
    sample = load_dataset("mnist-sample")
    given = data if data != "own" else (sample.images[:60], sample.labels[:60])
    model = train(given, recipe_for(data, "open-set", epochs=1, images=None if data == "own" else 60), "cpu")
    assert bool(model.card.lineage.recipe["handwriting"]) == (data != "own")
    assert f"saw the shifts {', '.join(SHIFTS)} in training" in model.card.lineage.caveat


def test_the_shipped_model_has_draws_of_its_own_for_each_image_and_has_relevance(default_model, digits):
    twins = shift(digits[:1], "gaussian", 0.8).expand(2, -1, -1, -1)
    fixed, random = (default_model.predict(twins, 40, sampling) for sampling in ("fixed", "random"))
    assert len(fixed.unique(dim=0)) == 40
    torch.testing.assert_close(fixed[:, 0], fixed[:, 1])
    assert (random[:, 0] - random[:, 1]).abs().max() > 0.01
    assert explain(default_model, digits[0]).evidence.abs().sum() > 0


def test_the_shipped_model_is_sure_of_digits_and_not_of_characters(default_model):
    def share_sure(name):
        parts = decompose(default_model.predict(load_dataset(name).images))
        return float((default_model.card.yardstick.reader.read(parts.total, parts.epistemic) == 0).float().mean())

    assert share_sure("mnist-sample") > 0.96
    assert share_sure("characters-sample") < 0.1


def test_all_seven_hold_with_the_near_sample(default_model):
    plan = make_plan(
        default_model, "mnist-sample", images=300, shifts=["gaussian", "poisson", "box"], samplings=["fixed"]
    )
    assert "characters-sample" in plan.near
    assert {row["verdict"] for row in run_study(default_model, plan, None).rows("verdicts", measure="variance")} == {
        "holds"
    }


def test_explores_noises_piled_up_are_ambiguous_and_not_unfamiliar(default_model, digits):
    parts = decompose(default_model.predict(shift(shift(digits[:100], "gaussian", 1), "poisson", 1)))
    assert parts.epistemic.mean() < 0.1 < 0.4 < parts.aleatoric.mean()
