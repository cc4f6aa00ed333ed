"""Our metrics beside those of torch-uncertainty, pytorch-ood and torchmetrics. docs/stored-outputs.md has the table."""

import math

import pytest
import torch
import torchmetrics.functional as tm
from pytorch_ood import detector
from pytorch_ood.metrics import functional as ood

from core import decompose
from core.measures import metrics
from core.study.summary import COVERAGES, summarise
from core.study.verdicts import spearman

DRAWS, IMAGES, CLASSES = 5, 400, 6

pytestmark = pytest.mark.filterwarnings("ignore:Metric `FPR95` will save")


@pytest.fixture(scope="module")
def tu():
    return pytest.importorskip("torch_uncertainty.metrics.classification")


@pytest.fixture(scope="module")
def outputs():
    """Probabilities [T,N,K], their mean, and labels for which about two answers in three are right."""
    generator = torch.Generator().manual_seed(0)
    shared, own = (torch.randn(count, IMAGES, CLASSES, generator=generator).double() for count in (1, DRAWS))
    probs = (3 * shared + own).softmax(2)
    return probs, probs.mean(0), probs.mean(0).multinomial(1, generator=generator)[:, 0]


def near(value):
    return pytest.approx(float(value), abs=2e-6)  # The others keep some sums in float32.


def separated(negatives, positives, steps):
    """Scores of both kinds, rounded to `steps` in a unit so that they tie, and all of them with their truth."""
    generator = torch.Generator().manual_seed(negatives + positives)
    truth = (torch.arange(negatives + positives) >= negatives).long()
    scores = (torch.randn(len(truth), generator=generator).double() + truth).sigmoid().mul(steps).round().div(steps)
    return scores[:negatives], scores[negatives:], scores, truth


def test_accuracy_agrees_also_where_two_classes_tie(outputs):
    _, mean, labels = outputs
    for probs in (mean, mean.mul(3).round()):
        ours = metrics.correct(probs, labels).mean()
        assert ours == near(tm.accuracy(probs, labels, "multiclass", num_classes=CLASSES))
        assert ours == near(ood.accuracy(probs.argmax(1), labels))


def test_nll_and_brier_agree_on_the_mean_over_draws(outputs, tu):
    _, mean, labels = outputs
    assert metrics.nll(mean, labels).mean() == near(tu.CategoricalNLL()(mean, labels))
    assert metrics.brier(mean, labels).mean() == near(tu.BrierScore(CLASSES)(mean, labels))


def test_a_right_class_of_probability_zero_costs_87_nats_and_not_infinity(tu):
    probs, labels = torch.tensor([[1.0, 0.0]]), torch.tensor([1])
    assert float(metrics.nll(probs, labels)) == pytest.approx(87.3, abs=0.05)
    assert tu.CategoricalNLL()(probs, labels) == math.inf


def test_the_brier_score_of_single_draws_is_higher_by_the_epistemic_variance(outputs, tu):
    probs, mean, labels = outputs
    ours = metrics.brier(mean, labels) + decompose(probs, "variance").epistemic
    assert ours.mean() == near(tu.BrierScore(CLASSES)(probs.transpose(0, 1), labels))


def test_entropies_and_mutual_information_agree(outputs, tu):
    probs, mean, _ = outputs
    ours, by_image = decompose(probs, "entropy"), probs.transpose(0, 1)
    torch.testing.assert_close(ours.aleatoric, tu.Entropy(reduction="none")(by_image))
    torch.testing.assert_close(ours.epistemic, tu.MutualInformation(reduction="none")(by_image))
    torch.testing.assert_close(ours.total, tu.Entropy(reduction="none")(mean))
    torch.testing.assert_close(ours.total, detector.Entropy.score(mean.log()), atol=1e-5, rtol=0)


def test_one_draw_has_no_mutual_information_where_others_give_zero(outputs, tu):
    one = outputs[0][:1]
    assert decompose(one, "entropy").epistemic.isnan().all()
    assert tu.MutualInformation()(one.transpose(0, 1)) == 0


@pytest.mark.parametrize("copies", [1, 3])
def test_ece_agrees_with_fifteen_bins(outputs, tu, copies):
    mean, labels = outputs[1].repeat(copies, 1), outputs[2].repeat(copies)
    ours, task = metrics.ece(mean.amax(1), metrics.correct(mean, labels)), {"num_classes": CLASSES}
    assert ours == near(tm.calibration_error(mean, labels, "multiclass", n_bins=15, **task))
    assert ours == near(tu.CalibrationError("multiclass", num_bins=15, **task)(mean, labels))
    assert ours != near(tu.CalibrationError("multiclass", **task)(mean, labels))  # Its default is ten bins.


def test_a_confidence_on_an_edge_belongs_to_the_bin_below_it():
    probs, labels = torch.tensor([[0.95, 0.05], [1.0, 0.0]]), torch.tensor([0, 1])
    assert metrics.ece(probs.amax(1), metrics.correct(probs, labels)) == near(0.475)
    assert tm.calibration_error(probs, labels, "multiclass", num_classes=2) == near(0.525)


def test_pytorch_oods_calibration_error_has_other_bins_and_another_norm(outputs):
    _, mean, labels = outputs
    confidence, right = mean.amax(1), metrics.correct(mean, labels)
    gaps = (confidence - right)[confidence.argsort()].view(-1, 100).mean(1)
    assert ood.calibration_error(confidence, right) == near(gaps.square().mean().sqrt())
    assert ood.calibration_error(confidence, right) != near(metrics.ece(confidence, right))


def test_aurc_is_the_mean_risk_where_torch_uncertainty_takes_trapezoids(outputs, tu):
    _, mean, labels = outputs
    right = metrics.correct(mean, labels)
    risks = metrics.risks(1 - mean.amax(1), right)
    assert risks.mean() == near(1 - ood.aurra(mean.amax(1), right))
    theirs = tu.AURC()(mean, labels)
    assert theirs == near((risks.sum() - (risks[0] + risks[-1]) / 2) / (IMAGES - 1))
    assert 0 < abs(theirs - risks.mean()) < 1 / IMAGES


def test_tied_images_enter_the_risk_curve_in_their_own_order():
    tied, right = torch.zeros(3), torch.tensor([1, 1, 0])
    assert metrics.risks(tied, right).tolist() == pytest.approx([0, 0, 1 / 3])
    assert metrics.risks(tied, right.flip(0)).tolist() == pytest.approx([1, 1 / 2, 1 / 3])


def test_a_studys_risks_rank_by_total_uncertainty_and_its_class_accuracies_agree(outputs, tu):
    probs, mean, labels = outputs
    (confidence, prediction), right, total = mean.max(1), metrics.correct(mean, labels), decompose(probs).total
    record = {"label": labels, "prediction": prediction, "confidence": confidence, "accuracy": right}
    ours = summarise(record | {"variance_total": total}, CLASSES)
    assert ours["means"]["variance_aurc"][0] == near(1 - ood.aurra(-total, right))
    assert ours["means"]["variance_aurc"][0] != near(1 - ood.aurra(confidence, right))
    by_class = tm.accuracy(mean, labels, "multiclass", num_classes=CLASSES, average="none")
    assert ours["class_accuracy"] == pytest.approx(by_class.tolist())
    risks = summarise(record | {"variance_total": 1 - confidence}, CLASSES)["risks"]["variance_total"]
    assert risks[COVERAGES.index(0.8)] == pytest.approx(float(tu.RiskAt80Cov()(mean, labels)), abs=1e-5)


@pytest.mark.parametrize("steps", [1e9, 20, 2, 0.1], ids=["no ties", "some ties", "three values", "all tied"])
@pytest.mark.parametrize("counts", [(200, 200), (150, 19), (37, 20), (50, 21), (3, 1), (90, 339)], ids=str)
def test_auroc_and_fpr_at_95_agree(counts, steps, tu):
    negatives, positives, scores, truth = separated(*counts, steps)
    auroc, fpr = metrics.auroc(negatives, positives), metrics.fpr_at_95_tpr(negatives, positives)
    assert auroc == near(tm.auroc(scores, truth, "binary"))
    assert auroc == near(ood.auroc(scores, -truth))
    assert fpr == near(ood.fpr_at_tpr(scores, -truth, 0.95))
    assert fpr == near(tu.FPR95(pos_label=1)(scores, truth))
    assert fpr == near(1 - tm.specificity_at_sensitivity(scores, truth, "binary", min_sensitivity=0.95)[0])


def test_fpr_at_95_is_another_number_where_clean_images_are_the_positives(tu):
    negatives, positives, scores, truth = separated(200, 200, 1e9)
    theirs = tu.FPR95(pos_label=0)(-scores, truth)
    assert theirs == near(metrics.fpr_at_95_tpr(-positives, -negatives))
    assert theirs != near(metrics.fpr_at_95_tpr(negatives, positives))


@pytest.mark.parametrize("steps", [1e9, 5])
def test_rank_correlation_agrees(steps):
    first, second, _, _ = separated(60, 60, steps)
    assert spearman(first, first + second) == pytest.approx(float(tm.spearman_corrcoef(first, first + second)), 1e-5)
