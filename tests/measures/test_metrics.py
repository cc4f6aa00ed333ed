import pytest
import torch
from sklearn import metrics as sklearn

from core.measures import metrics


@pytest.fixture
def generator():
    return torch.Generator().manual_seed(0)


def test_ece_by_hand():
    assert metrics.ece(torch.tensor([0.95, 1.0]), torch.tensor([1, 0])) == pytest.approx(0.475)
    assert metrics.ece(torch.tensor([0.5, 0.5, 0.9]), torch.tensor([1, 0, 1])) == pytest.approx(0.1 / 3)


def test_nll_and_brier_match_scikit_learn(generator):
    probs = torch.randn(200, 4, generator=generator, dtype=torch.float64).softmax(1)
    labels = torch.randint(4, (200,), generator=generator)
    assert float(metrics.nll(probs, labels).mean()) == pytest.approx(sklearn.log_loss(labels.numpy(), probs.numpy()))
    assert float(metrics.brier(probs, labels).mean()) == pytest.approx(
        sklearn.brier_score_loss(labels.numpy(), probs.numpy())
    )


@pytest.mark.parametrize("count", [100, 77])
def test_detection_scores_match_scikit_learn_with_ties(generator, count):
    negatives = torch.randn(150, generator=generator).round(decimals=1)
    positives = (torch.randn(count, generator=generator) + 2).round(decimals=1)
    truth, scores = [0] * 150 + [1] * count, torch.cat([negatives, positives]).numpy()
    assert metrics.auroc(negatives, positives) == pytest.approx(sklearn.roc_auc_score(truth, scores))
    fpr, tpr, _ = sklearn.roc_curve(truth, scores, drop_intermediate=False)
    assert metrics.fpr_at_95_tpr(negatives, positives) == pytest.approx(fpr[tpr >= 0.95][0])


def test_risk_by_hand():
    risks = metrics.risks(torch.tensor([0.9, 0.1, 0.5, 0.2]), torch.tensor([0, 1, 1, 0]))
    assert risks.tolist() == pytest.approx([0, 1 / 2, 1 / 3, 2 / 4])
