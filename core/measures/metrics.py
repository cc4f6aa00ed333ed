"""Metrics, computed on the CPU. `probs` [N,K] are means over draws; `right` [N] is 1 for a right prediction."""

import torch
from torch import Tensor

BINS = 15


def correct(probs: Tensor, labels: Tensor) -> Tensor:
    """Give 1 for each image that is predicted rightly, and 0 for the others."""
    return (probs.argmax(1) == labels).double()


def nll(probs: Tensor, labels: Tensor) -> Tensor:
    """Negative log-likelihood of each image, in nats; finite where a probability underflowed."""
    return -probs.gather(1, labels[:, None])[:, 0].double().clamp_min(torch.finfo(torch.float32).tiny).log()


def brier(probs: Tensor, labels: Tensor) -> Tensor:
    """Each image's squared distance from its one-hot label."""
    return (probs.double() - torch.nn.functional.one_hot(labels, probs.shape[1])).square().sum(1)


def bins_of(confidence: Tensor) -> Tensor:
    """Each image's bin of confidence. Bins are closed above."""
    return (confidence.double() * BINS).ceil().long().clamp(1, BINS) - 1


def reliability(confidence: Tensor, right: Tensor) -> Tensor:
    """Rows of (mean confidence, accuracy, images) for the bins that have images."""
    confidence, bins = confidence.double(), bins_of(confidence)
    columns = torch.stack([confidence, right.double(), torch.ones_like(confidence)], dim=1)
    sums = torch.zeros(BINS, 3, dtype=torch.float64).index_add_(0, bins, columns)
    sums = sums[sums[:, 2] > 0]
    return torch.cat([sums[:, :2] / sums[:, 2:], sums[:, 2:]], dim=1)


def ece(confidence: Tensor, right: Tensor) -> float:
    """The expected calibration error: the gap between confidence and accuracy, as a mean over the images' bins."""
    mean_confidence, accuracy, counts = reliability(confidence, right).T
    return float((accuracy - mean_confidence).abs() @ counts) / len(right)


def risks(uncertainty: Tensor, right: Tensor) -> Tensor:
    """The error rate among the 1, 2 … N surest images. Its mean is the area under the risk-coverage curve."""
    wrong = 1 - right.double()[uncertainty.argsort(stable=True)]
    return wrong.cumsum(0) / torch.arange(1, len(wrong) + 1)


def expected_risks(uncertainty: Tensor, right: Tensor) -> Tensor:
    """The mean of `risks` over every order of tied images."""
    _, group, sizes = uncertainty.unique(return_inverse=True, return_counts=True)
    return risks(uncertainty, (group.bincount(right.double()) / sizes)[group])


def auroc(negatives: Tensor, positives: Tensor) -> float:
    """The chance that a positive scores above a negative; a tie counts as half."""
    return float(aurocs(negatives, positives))


def aurocs(negatives: Tensor, positives: Tensor) -> Tensor:
    """The AUROC of each row of scores, for negatives [..., N] and positives [..., M]."""
    ordered, positives = negatives.contiguous().sort().values, positives.contiguous()
    ranks = torch.searchsorted(ordered, positives) + torch.searchsorted(ordered, positives, right=True)
    return ranks.double().mean(-1) / (2 * negatives.shape[-1])


def fpr_at_95_tpr(negatives: Tensor, positives: Tensor) -> float:
    """The share of negatives flagged by the highest threshold that still flags 95% of the positives."""
    threshold = positives.sort().values[len(positives) // 20]
    return float((negatives >= threshold).double().mean())
