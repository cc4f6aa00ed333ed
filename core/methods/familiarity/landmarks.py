"""What is remembered of the examples, and the cues that place any image among them."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from ...backbones.backbone import Features
from ...runtime.seeds import stream
from .examples import Examples

NEIGHBOURS = 5
MOST_CLEAN, MOST_COPIES = 2000, 3000  # So many examples are kept for finding neighbours.
LEAST_DISTANCE = 3e-3
REACH = 0.07  # A neighbour's weight falls by a factor of e with each such share of the distance.
SHRINKAGE, TEXTURE_SHRINKAGE = 0.3, 1e-3
CLEAN_RIDGE, ROBUST_RIDGE, SEVERITY_RIDGE = 1e-2, 3e-3, 1e-4


class Cues(NamedTuple):
    """Each is [N]. The first NOVELTIES of them rise when the content is new, and the others help to see damage."""

    distance: Tensor  # To the nearest examples, clean or damaged.
    mahalanobis: Tensor  # To the nearest class's clean images.
    relative_mahalanobis: Tensor  # The same, over that to all clean images.
    no_class: Tensor  # How weakly a linear classifier of clean images claims it for any class.
    clean_distance: Tensor
    no_class_if_damaged: Tensor
    severity: Tensor  # As a linear regression estimates it.
    neighbours_severity: Tensor
    odd_texture: Tensor
    graphic: Tensor  # It is above 0 where made-up graphics are nearer than any example.


NOVELTIES, GRAPHIC = 4, Cues._fields.index("graphic")


@dataclass(frozen=True, eq=False)
class Landmarks:
    """Features are taken at length 1. J classes have examples, and there are X statistics of texture."""

    clean: Tensor  # [·,D], in eight bits, as are the next two.
    copies: Tensor
    graphics: Tensor
    severities: Tensor  # Of the copies.
    centres: Tensor  # [J+1,D]: the mean of each class's clean images, and last that of them all.
    whitenings: Tensor  # [2,D,D]: for the spread within the classes, and for the whole spread.
    regressions: Tensor  # [2J+1,D+1]: for the class from clean images, for it from all examples, and for the severity.
    texture_centre: Tensor  # [X]
    texture_whitening: Tensor  # [X,X]

    @staticmethod
    def of(examples: Examples, graphics: Tensor) -> "Landmarks":
        points, is_clean, textures = _directions(examples.features.values), examples.is_clean, examples.features.texture
        assert textures is not None
        clean, labels = points[is_clean], examples.labels[is_clean]
        members = (examples.labels[:, None] == labels.unique()).float()
        means = members[is_clean].T @ clean / members[is_clean].sum(0)[:, None]
        spreads = clean - members[is_clean] @ means, clean - clean.mean(0)
        regressions = [
            _ridge(clean, members[is_clean], CLEAN_RIDGE),
            _ridge(points, members, ROBUST_RIDGE),
            _ridge(points, examples.severities.sqrt()[:, None], SEVERITY_RIDGE),
        ]
        kept, usual = _some(~is_clean, MOST_COPIES), textures[is_clean].mean(0)
        return Landmarks(
            clean=_in_eight_bits(points[_some(is_clean, MOST_CLEAN)]),
            copies=_in_eight_bits(points[kept]),
            graphics=_in_eight_bits(_directions(graphics)),
            severities=examples.severities[kept],
            centres=torch.cat([means, clean.mean(0, keepdim=True)]),
            whitenings=torch.stack([_whitening(spread, SHRINKAGE) for spread in spreads]).half(),
            regressions=torch.cat(regressions),
            texture_centre=usual,
            texture_whitening=_whitening(textures[is_clean] - usual, TEXTURE_SHRINKAGE),
        )

    def cues(self, features: Features) -> Tensor:
        """The `Cues` as columns [N,·]."""
        assert features.texture is not None
        points, (kept, severities, whitenings, centres) = _directions(features.values), self._unpacked
        distances, examples = 1 - points @ kept, len(severities)
        near = _log_distance(distances[:, :examples])
        within, overall = points @ whitenings
        to_class = (within.square().sum(1, keepdim=True) - 2 * within @ centres.T + centres.square().sum(1)).amin(1)
        to_all = (overall - self.centres[-1] @ whitenings[1]).square().sum(1)
        mahalanobis, to_all = (to_class.clamp_min(0) + 1).log(), (to_all + 1).log()
        claims, robust_claims, severity = (F.pad(points, (0, 1), value=1) @ self.regressions.T).split(len(centres), 1)
        cues = Cues(
            distance=near,
            mahalanobis=mahalanobis,
            relative_mahalanobis=mahalanobis - to_all,
            no_class=-claims.amax(1),
            clean_distance=_log_distance(distances[:, : len(self.clean)]),
            no_class_if_damaged=-robust_claims.amax(1),
            severity=severity[:, 0],
            neighbours_severity=(-distances[:, :examples] / (REACH * near.exp()[:, None])).softmax(1) @ severities,
            odd_texture=(((features.texture - self.texture_centre) @ self.texture_whitening).square().sum(1) + 1).log(),
            graphic=near - _log_distance(distances[:, examples:]),
        )
        return torch.stack(cues, dim=1)

    @cached_property
    @torch.inference_mode(False)
    def _unpacked(self) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """All kept points as columns, the examples' severities, the whitenings, and the classes' whitened centres."""
        kept = F.normalize(torch.cat([self.clean, self.copies, self.graphics]).float()).T
        whitenings = self.whitenings.float()
        return kept, F.pad(self.severities, (len(self.clean), 0)), whitenings, self.centres[:-1] @ whitenings[0]


def _directions(values: Tensor) -> Tensor:
    return F.normalize(values[:, :-1])


def _log_distance(distances: Tensor) -> Tensor:
    """The logarithm of the mean distance to the nearest points."""
    return (distances.topk(NEIGHBOURS, largest=False).values.mean(1) + LEAST_DISTANCE).log()


def _some(chosen: Tensor, most: int) -> Tensor:
    rows = chosen.nonzero()[:, 0]
    return rows[torch.randperm(len(rows), generator=stream(0, "landmarks"))[:most]]


def _in_eight_bits(points: Tensor) -> Tensor:
    return (127 * F.normalize(points, p=torch.inf)).round().to(torch.int8)


def _whitening(deviations: Tensor, shrinkage: float) -> Tensor:
    """The matrix that gives these deviations unit variance, once their covariance is shrunk towards a sphere."""
    covariance = (deviations.T @ deviations / len(deviations)).cpu().double()
    sphere = covariance.diagonal().mean().clamp_min(1e-6) * torch.eye(len(covariance), dtype=torch.float64)
    factor = torch.linalg.cholesky(covariance.lerp(sphere, shrinkage))
    return torch.linalg.inv(factor).T.contiguous().to(deviations)


def _ridge(points: Tensor, targets: Tensor, strength: float) -> Tensor:
    """The layer [·,D+1] of a least-squares regression, whose bias is free."""
    centred = points - points.mean(0)
    covariance = centred.T @ centred / len(points) + strength * torch.eye(points.shape[1], device=points.device)
    weights = torch.linalg.solve(covariance, centred.T @ (targets - targets.mean(0)) / len(points))
    return torch.cat([weights, (targets.mean(0) - points.mean(0) @ weights)[None]]).T
