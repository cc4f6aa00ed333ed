"""Scores of mean probabilities [N,K] against labels [N], and of a score's power to tell two sets apart."""

import torch
from torch import Tensor

BINS = 15


def correct(probs: Tensor, labels: Tensor) -> Tensor:
    """1 or 0 for each image."""
    return (probs.argmax(1) == labels).double()


def nll(probs: Tensor, labels: Tensor) -> Tensor:
    """Negative log-likelihood of each image, in nats; finite where a probability underflowed."""
    return -probs.gather(1, labels[:, None])[:, 0].double().clamp_min(torch.finfo(torch.float32).tiny).log()


def ece(probs: Tensor, labels: Tensor) -> float:
    """Expected calibration error over equal bins of confidence, each closed above."""
    confidence = probs.amax(1).double()
    bins = (confidence * BINS).ceil().long().clamp(1, BINS) - 1
    gaps = torch.bincount(bins, weights=correct(probs, labels) - confidence)
    return float(gaps.abs().sum()) / len(labels)


def auroc(negatives: Tensor, positives: Tensor) -> float:
    """The chance that a positive scores above a negative; a tie counts as half."""
    ordered = negatives.sort().values
    ranks = torch.searchsorted(ordered, positives) + torch.searchsorted(ordered, positives, right=True)
    return float(ranks.double().mean()) / (2 * len(negatives))
