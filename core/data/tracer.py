"""A small network that redraws the handwriting in a picture, without its paper, its shadows and its ruled lines.

It is a U-Net (Ronneberger, Fischer and Brox, "U-Net: Convolutional Networks for Biomedical Image Segmentation").
It has no classes and never sees a label. `scripts/train_tracer.py` makes its weights.
"""

from functools import cache
from itertools import pairwise

import safetensors.torch
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..runtime.folders import ASSETS

WEIGHTS = ASSETS / "tracer.safetensors"
VIEW = 128  # The side of what the network sees. Its drawing has half as many pixels a side.
CHANNELS = (16, 32, 48, 64, 64)  # Of each level, from the finest to the coarsest.
FAINTEST = 2 / 255  # Weaker contrast is not stretched to the full range.


def _layer(inputs: int, outputs: int, stride: int = 1) -> nn.Module:
    convolution = nn.Conv2d(inputs, outputs, 2 + stride, stride, padding=1, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


class Tracer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.down = nn.ModuleList(
            nn.Sequential(_layer(finer, coarser, stride=2), _layer(coarser, coarser))
            for finer, coarser in pairwise((3, *CHANNELS))
        )
        self.overview = nn.Sequential(nn.Linear(2 * CHANNELS[-1], CHANNELS[-1]), nn.ReLU())
        self.up = nn.ModuleList(_layer(coarser + finer, finer) for coarser, finer in pairwise(CHANNELS[::-1]))
        self.strokes = nn.Sequential(_layer(CHANNELS[0], CHANNELS[0]), nn.Conv2d(CHANNELS[0], 1, 1))
        self.written = nn.Linear(CHANNELS[-1], 1)

    def forward(self, tones: Tensor, inside: Tensor) -> tuple[Tensor, Tensor]:
        """For grey views [N,VIEW,VIEW] in 0..1, and masks of their parts that lie inside the picture, two logits.

        The first, [N,VIEW/2,VIEW/2], says where a pen as broad as MNIST's would have left ink.
        The second, [N], says that the view shows handwriting, and not a scene or bare paper.
        """
        maps, levels = _contrasts(tones, inside).to(memory_format=torch.channels_last), []
        for down in self.down:
            levels.append(maps := down(maps))
        overview = self.overview(torch.cat([maps.mean((2, 3)), maps.amax((2, 3))], dim=1))
        maps = levels.pop() + overview[:, :, None, None]
        for up in self.up:
            maps = up(torch.cat([F.interpolate(maps, scale_factor=2), levels.pop()], dim=1))
        return self.strokes(maps)[:, 0], self.written(overview)[:, 0]


def _contrasts(tones: Tensor, inside: Tensor) -> Tensor:
    """[N,3,H,W]: the tones, their fine detail and the mask. In the detail, a pencil line outweighs a broad shadow."""
    tones, inside = tones[:, None], inside[:, None].float()
    paper = tones.where(inside > 0, torch.nan)[..., ::2, ::2].flatten(1).nanmedian(1).values.nan_to_num()
    tones = (tones - paper[:, None, None, None]) * inside
    sums, counts = (F.avg_pool2d(each, 5, 1, 2) for each in (tones, inside))
    both = torch.cat([tones, (tones - sums / counts.clamp_min(1e-3)) * inside], dim=1)
    return torch.cat([both / both.abs().amax((2, 3), keepdim=True).clamp_min(FAINTEST), inside], dim=1)


@cache
def trained_tracer() -> Tracer:
    with torch.device("meta"):  # Initial weights would draw on the global generator.
        tracer = Tracer()
    tracer.load_state_dict(safetensors.torch.load_file(WEIGHTS), assign=True)
    return tracer.to(torch.float32, memory_format=torch.channels_last).eval()  # type: ignore[call-overload]
