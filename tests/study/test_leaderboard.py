import csv
import io
import re
from dataclasses import replace

import pytest

from core import load_dataset, load_model
from core.data.shifts import NOISES
from core.figures.leaderboard import leaderboard_html
from core.measures import MEASURES
from core.methods.model_files import describe_model
from core.model import Card, Quality
from core.study.checks import MORE_DATA, PEOPLE, stored_checks
from core.study.leaderboard import leaderboard_csv, standing
from core.study.planning import make_plan
from core.study.run import run_study
from core.study.storage import REFERENCES, open_study
from pages.widgets.compare.advice import advice


@pytest.fixture(scope="module")
def standings():
    """One model with and without a near set. The near set is its own digits, on which it must fail."""
    model = replace(load_model("mnist-shift-aware", "cpu"), name="=<b>mine")
    far = [load_dataset(name) for name in ("fashion-mnist-sample", "letters-sample")]
    twin = replace(load_dataset("mnist-sample"), name="characters-sample")
    found = []
    for foreign in ([*far, twin], far):
        plan = make_plan(model, "mnist-sample", foreign=foreign, images=100, samplings=["fixed"], shifts=NOISES)
        study = run_study(model, plan, None, sets={each.name: each for each in foreign})
        found.append(standing(study, model.card, "fixed", "variance"))
    return found


def reference(name, measure="variance"):
    return standing(open_study(REFERENCES / name), describe_model(name).card, "fixed", measure)


def test_far_and_near_sets_are_judged_apart_and_each_by_its_worst_set(standings):
    both, far_only = standings
    far, near = both.foreign["far"], both.foreign["near"]
    aurocs = {
        row["foreign"]: row["auroc"]
        for row in both.study.rows("detection", part="epistemic", against="clean", measure="variance")
    }
    assert far.auroc["epistemic"] == min(aurocs["fashion-mnist-sample"], aurocs["letters-sample"]) > 0.9
    assert near.auroc["epistemic"] == pytest.approx(0.5)
    assert far.sure < 0.5 < 0.9 < near.sure
    assert [each.verdicts[6]["verdict"] for each in (far, near)] == ["holds", "fails"]
    assert list(far_only.foreign) == ["far"]
    assert far_only.foreign["far"].leaks == far.leaks


def test_an_easier_test_wins_neither_the_rank_nor_the_advice(standings):
    both, far_only = standings
    assert both.rank < far_only.rank
    assert f"{far_only.study.title} for the most hypotheses" not in advice(standings)
    assert "None has an epistemic part that spots near foreign images" in advice(standings)
    assert "near" not in advice([far_only])


def test_the_table_and_the_export_keep_their_columns_and_a_users_text(standings):
    html = leaderboard_html([*standings, reference("cifar10-point")])
    rows = re.findall(r"<tr>(.*?)</tr>", html, re.DOTALL)
    widths = [sum(int(span or 1) for span in re.findall(r'<t[dh](?: colspan="(\d+)")?', row)) for row in rows]
    assert widths[0] == widths[1] + 1 == widths[2] == widths[3] == widths[4]
    assert "<b>mine" not in html
    assert "not this model's weights" in html
    both, far_only = csv.DictReader(io.StringIO(leaderboard_csv(standings)))
    assert both["model"].startswith("'=<b>mine")
    assert (both["far_H7"], both["near_H7"], far_only["near_H7"]) == ("holds", "fails", "")


@pytest.mark.parametrize("measure", ["variance", "entropy"])
def test_peoples_doubt_belongs_to_shipped_weights_and_more_data_to_the_method(measure):
    row, stored = reference("cifar10-ensemble", measure), stored_checks(PEOPLE)["cifar10-ensemble"]
    assert row.people["aleatoric"] == stored["measures"][measure]["aleatoric"]
    assert row.more_data["flipped"] == stored_checks(MORE_DATA)["ensemble"]["measures"][measure]["flipped"]
    assert reference("mnist-ensemble", measure).people is None


@pytest.mark.parametrize("data", ["mnist", "cifar10"])
@pytest.mark.parametrize("measure", MEASURES)
def test_the_leaderboard_recommends_only_what_serves_the_purpose(data, measure):
    said = advice([reference(f"{data}-{method}", measure) for method in ("thesis", "ensemble", "point")])
    picks = said.partition("None ")[0]
    assert "best probabilities" in picks
    for purpose in ("spotting far foreign images", "fastest epistemic part", "most hypotheses"):
        assert (purpose in picks) == (measure != "thesis")
    assert ("spots foreign images" in said) == (measure == "thesis")


def test_a_model_that_only_guesses_is_not_recommended_at_all():
    guessing = Card((), (1, 32, 32), figures={"test": Quality(0.1, 2.31, 0)})
    assert advice([standing(open_study(REFERENCES / "mnist-point"), guessing, "fixed", "variance")]).startswith("None ")
