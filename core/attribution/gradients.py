"""Maps of the uncertainty itself, for any network with gradients.

Each takes a function from images [N,C,H,W] to logits [T,N,K], one image and a measure, and gives [3,H,W]: the
aleatoric, epistemic and total maps, summed over colour channels.
"""

from collections.abc import Callable
from functools import partial
from itertools import product

import torch
from torch import Tensor

from ..measures import MEASURES
from ..model import Differentiable
from .blur import SHARE, blurred
from .maps import Heatmap, MapOptions

Logits = Callable[[Tensor], Tensor]

STEPS = 32  # Integrated gradients take so many steps from black to the image.
WINDOWS = 8  # An occluding window's side goes this often into the image's. It moves by half its side.
# The blur gradient raises the logits of the RIVALS likeliest classes, each by up to LEAD in LEAD_STEPS steps.
RIVALS, LEAD, LEAD_STEPS = 3, 6.0, 6
MOST_COPIED = 3 * 32 * 32  # For a larger image, one forward pass serves all the blur gradient's backward passes.


def parts_of(logits: Tensor, measure: str) -> Tensor:
    """Split the uncertainty of logits [T,N,K] into its parts [3,N], like `decompose` but with finite gradients."""
    aleatoric, epistemic = MEASURES[measure](logits.cpu().double().softmax(2).clamp_min(1e-300))
    return torch.stack([aleatoric, epistemic, aleatoric + epistemic])


@torch.enable_grad()
def _gradients(logits: Logits, images: Tensor, measure: str) -> Tensor:
    """The gradients [3,N,C,H,W] of the three parts with respect to the images."""
    images = images.detach().requires_grad_()
    aleatoric, epistemic = (
        torch.autograd.grad(part, images, retain_graph=True)[0] for part in parts_of(logits(images), measure).sum(1)[:2]
    )
    return torch.stack([aleatoric, epistemic, aleatoric + epistemic])


def gradient(logits: Logits, image: Tensor, measure: str) -> Tensor:
    """The absolute value of the uncertainty's gradient at each pixel."""
    return _gradients(logits, image[None], measure)[:, 0].abs().sum(1)


def integrated_gradients(logits: Logits, image: Tensor, measure: str) -> Tensor:
    """Sundararajan et al., "Axiomatic Attribution for Deep Networks": from black, by the midpoint rule."""
    shares = ((torch.arange(STEPS) + 0.5) / STEPS).to(image)[:, None, None, None]
    sums = sum(_gradients(logits, part * image, measure).sum(1) for part in shares.split(8))
    return (sums * image / STEPS).sum(1)


def occlusion(logits: Logits, image: Tensor, measure: str) -> Tensor:
    """How far the uncertainty falls under a black window, as a mean over the windows that cover a pixel."""
    side = max(min(image.shape[1:]) // WINDOWS, 2)
    corners = list(product(*(range(0, length - side + side // 2, side // 2) for length in image.shape[1:])))
    windows = image.new_zeros(len(corners), *image.shape[1:])
    for window, (top, left) in zip(windows, corners, strict=True):
        window[top : top + side, left : left + side] = 1
    covered = torch.cat([parts_of(logits(image * (1 - part[:, None])), measure) for part in windows.split(32)], dim=1)
    return torch.tensordot((parts_of(logits(image[None]), measure) - covered).to(image), windows, 1) / windows.sum(0)


@torch.enable_grad()
def blur_gradient(logits: Logits, image: Tensor, measure: str) -> Tensor:
    """Our own: how much of the doubt blurring each pixel would remove, to first order. No blurred image is tried.

    Where doubt is greatest its gradient vanishes, because a gain for any class would lower it. So the gradient is
    averaged while one of the likeliest classes' logits is raised step by step. Of those classes, the one whose map
    promises the largest drop is kept.
    """
    copies = image.repeat(2 * RIVALS if image.numel() <= MOST_COPIED else 1, 1, 1, 1).requires_grad_()
    outputs = logits(copies)
    now = outputs.detach()[:, 0]
    rivals = now.softmax(1).mean(0).argsort(descending=True)[torch.arange(RIVALS) % now.shape[1]]
    leads = (torch.arange(LEAD_STEPS, device=now.device)[:, None, None] + 0.5) * (LEAD / LEAD_STEPS)
    ways = (now[:, None, None] + leads * torch.nn.functional.one_hot(rivals, now.shape[1])).requires_grad_()
    parts = parts_of(ways.flatten(1, 2), measure).sum(1)[:2] / LEAD_STEPS
    slopes = torch.cat([torch.autograd.grad(part, ways, retain_graph=True)[0].sum(1) for part in parts], dim=1)
    sums = ((outputs * some).sum() for some in slopes.split(len(copies), dim=1))
    gradients = torch.cat([torch.autograd.grad(each, copies, retain_graph=True)[0] for each in sums])
    maps = (gradients * (image - blurred(image))).sum(1).unflatten(0, (2, RIVALS))
    maps = torch.cat([maps, maps.sum(0, keepdim=True)]).relu()
    promises = maps.flatten(2).topk(max(round(SHARE * image[0].numel()), 1)).values.sum(2)
    return maps[torch.arange(3), promises.argmax(1)]


def of_logits(title: str, draw: Callable[[Logits, Tensor, str], Tensor]) -> Heatmap:
    """Make a heatmap of a function like those above."""

    def with_logits(model: Differentiable, image: Tensor, options: MapOptions) -> Tensor:
        return draw(partial(model.logits, draws=options.draws, seed=options.seed), image, options.measure)

    return Heatmap(title, with_logits)


BLUR_GRADIENT = of_logits("Blur gradient", blur_gradient)
INTEGRATED_GRADIENTS = of_logits("Integrated gradients", integrated_gradients)
OCCLUSION = of_logits("Occlusion", occlusion)
GRADIENT = of_logits("Plain gradient", gradient)
