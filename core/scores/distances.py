"""How far an image's features z lie from those of reference images, whose classes have means μ_k and one covariance Σ.

- mahalanobis: min_k (z − μ_k)ᵀ Σ⁻¹ (z − μ_k). After Lee, Lee, Lee and Shin, "A Simple Unified Framework for Detecting
  Out-of-Distribution Samples and Adversarial Attacks", on the last features alone and with no change to the input.
- relative-mahalanobis: that, minus the same distance under one Gaussian of all classes together. After Ren et al.,
  "A Simple Fix to Mahalanobis Distance for Improving Near-OOD Detection".
- nearest-neighbours: the distance to the k-th nearest reference image, with all features scaled to length 1. After Sun,
  Ming, Zhu and Li, "Out-of-Distribution Detection with Deep Nearest Neighbors".

A reference often has fewer images than features, so Σ is shrunk towards a multiple of the identity, by as much as Chen,
Wiesel, Eldar and Hero's "Shrinkage Algorithms for MMSE Covariance Estimation" gives (OAS).
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from . import DISTANCES

IMAGES_PER_NEIGHBOUR = 1000  # The paper takes k = 50 for 50,000 images.
MAX_IMAGES, MAX_VALUES = 5000, 2**23  # A reference has at most so many images, and so many values of features.
SCORED_AT_ONCE = 500


class Whitening(NamedTuple):
    """Multiplies by Σ^(−1/2), for Σ = floor·I + axesᵀ diag(variances) axes. It never forms a matrix [D,D]."""

    axes: Tensor  # [R,D], orthonormal
    variances: Tensor  # [R]
    floor: float

    @classmethod
    def of(cls, rows: Tensor, floor: float) -> "Whitening":
        """The whitening for Σ = floor·I + rowsᵀ rows."""
        _, deviations, axes = torch.linalg.svd(rows, full_matrices=False)
        return cls(axes, deviations.square(), floor)

    def __call__(self, points: Tensor) -> Tensor:
        scale = self.floor**-0.5
        return scale * points + (points @ self.axes.T * ((self.floor + self.variances).rsqrt() - scale)) @ self.axes


def _shrunk(residuals: Tensor, shrinkage: float | None) -> Whitening:
    """The whitening for the shrunk covariance of `residuals` [N,D]. If they are all zero, it changes nothing."""
    count, size = residuals.shape
    axes, variances, _ = Whitening.of(residuals / math.sqrt(max(count, 1)), 0)
    trace, square = float(variances.sum()), float(variances.square().sum())
    if not trace:
        return Whitening(axes, variances, 1)
    if shrinkage is None:
        unevenness = (count + 1) * (square - trace**2 / size)
        shrinkage = min((square + trace**2) / unevenness, 1) if unevenness > 0 else 1
    return Whitening(axes, (1 - shrinkage) * variances, shrinkage * trace / size)


def most_images(features: int) -> int:
    """How many images a reference may have, so that its time and memory are bounded."""
    return min(MAX_IMAGES, MAX_VALUES // features)


@dataclass(frozen=True, eq=False)
class Reference:
    centre: Tensor  # [D], the mean of all features
    within: Whitening  # It whitens the spread within a class.
    means: Tensor  # [K,D], whitened, for the classes that occur
    overall: Whitening  # After `within`, it whitens the spread of all classes together.
    directions: Tensor  # [N,D], the features at length 1

    @classmethod
    def fit(cls, features: Tensor, classes: Tensor, shrinkage: float | None = None) -> "Reference":
        """Fit it to `features` [N,D] of `classes` [N]. By default the `shrinkage`, from 0 to 1, is estimated."""
        centre = features.double().mean(0)
        centred = features - centre
        _, places, counts = classes.unique(return_inverse=True, return_counts=True)
        means = centred.new_zeros(len(counts), len(centre)).index_add_(0, places, centred) / counts[:, None]
        # An image that is alone in its class says nothing about the spread within one.
        within = _shrunk((centred - means[places])[counts[places] > 1], shrinkage)
        means = within(means)
        # The overall covariance is Σ plus that of the means. With one shrinkage for both Gaussians, the directions
        # that the reference has never seen cancel in the relative distance, as they are meant to.
        overall = Whitening.of(means * (counts.double() / len(features)).sqrt()[:, None], 1)
        return cls(centre, within, means, overall, F.normalize(features.double()))

    def distances(self, features: Tensor) -> dict[str, Tensor]:
        """Each of the `DISTANCES` for `features` [N,D], as float64 [N]."""
        table = torch.cat([self._distances(part.double()) for part in features.split(SCORED_AT_ONCE)], dim=1)
        return dict(zip(DISTANCES, table, strict=True))

    def _distances(self, features: Tensor) -> Tensor:
        points, rank = self.within(features - self.centre), math.ceil(len(self.directions) / IMAGES_PER_NEIGHBOUR)
        nearest_class = torch.cdist(points, self.means).amin(1).square()
        neighbour = torch.cdist(F.normalize(features), self.directions).kthvalue(rank).values
        return torch.stack([nearest_class, nearest_class - self.overall(points).square().sum(1), neighbour])
