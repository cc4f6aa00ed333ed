"""The blur that the blur test, "What if" and the blur gradient share."""

import torch
from torch import Tensor

from ..data.shifts.applying import shift
from ..runtime.seeds import stream

SIGMA = 3 / 32  # As a share of the image's shorter side. That is wider than a digit's stroke.
SHARE = 0.05  # The most of an image's pixels that are blurred.


def blurred(image: Tensor) -> Tensor:
    return shift(image, "blur", SIGMA * min(image.shape[-2:]))


def blur_blamed(image: Tensor, maps: Tensor, shares: Tensor) -> Tensor:
    """For each of maps [M,H,W] and shares [S], the image [C,H,W] with its most blamed pixels blurred: [M,S,C,H,W].

    Ties are broken in a fixed random order, so that a flat map is as good as a random one.
    """
    order = torch.randperm(maps[0].numel(), generator=stream(0, "ties")).to(maps.device)
    ranks = order[maps.flatten(1)[:, order].argsort(dim=1, descending=True, stable=True)].argsort(1).view_as(maps)
    counts = (shares * len(order)).round().to(maps.device)
    return torch.where((ranks[:, None] < counts[:, None, None]).unsqueeze(2).to(image.device), blurred(image), image)
