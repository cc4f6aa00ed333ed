"""Train the network that finds handwriting in a picture, and write assets/tracer.safetensors.

python -m scripts.train_tracer [steps] [scenes a step]

It learns from made-up scenes, for which it needs the downloaded MNIST and CIFAR-10.
"""

import sys
from collections import deque
from random import Random

import safetensors.torch
import torch
import torch.nn.functional as F
from torch import Tensor

from core import load_dataset
from core.data.pixels import match_channels, to_floats
from core.data.tracer import WEIGHTS, Tracer
from core.runtime.devices import pick_device

from .ink_scenes import Scenes, Studio

SOURCES = slice(10_000, 20_000)  # Of each training set. The embedded digits, which tests read, lie before these.
REUSE, KEPT = 3, 100  # Making a batch costs more than learning from it, so each of the latest is used a few times.


def loss_of(tracer: Tracer, scenes: Scenes) -> Tensor:
    """Dice's overlap counts a small glyph as much as a large one, which the cross-entropy alone would not."""
    with torch.autocast(scenes.tones.device.type, torch.bfloat16):
        strokes, written = tracer(scenes.tones, scenes.inside)
    strokes, written, wanted = strokes.float(), written.float(), scenes.strokes
    drawn = strokes.sigmoid()
    dice = (drawn - wanted).square().sum((1, 2)) / ((drawn.square() + wanted.square()).sum((1, 2)) + 2)
    kind = F.binary_cross_entropy_with_logits(written, scenes.written.float())
    pixels = F.binary_cross_entropy_with_logits(strokes, wanted, reduction="none").mean((1, 2))
    # A photo has no strokes to get right. Judging them there would make the tracer faint on any odd handwriting.
    return ((4 * pixels + dice) * scenes.written).mean() + 0.5 * kind


def main(steps: int = 10_000, count: int = 32) -> None:
    device = pick_device()
    digits, photos = (
        match_channels(to_floats(load_dataset(name, "train").pixels[SOURCES]), 1)[:, 0].to(device)
        for name in ("mnist", "cifar10")
    )
    torch.manual_seed(0)
    torch.set_default_device(device)
    studio, tracer = Studio(digits, photos, count), Tracer().to(memory_format=torch.channels_last)
    optimiser = torch.optim.AdamW(tracer.parameters(), weight_decay=0.03, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 6e-3, total_steps=steps, pct_start=0.1)
    latest, random = deque[Scenes](maxlen=KEPT), Random(0)
    for step in range(steps):
        if step % REUSE == 0 or step < KEPT:
            latest.append(studio.scenes())
        scenes, mirrored = random.choice(latest), random.choice([(), (1,), (2,), (1, 2)])
        tones, inside, strokes = (each.flip(mirrored) for each in scenes[:3])
        loss = loss_of(tracer, Scenes(tones, inside, strokes, scenes.written))
        optimiser.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(tracer.parameters(), 1)
        optimiser.step()
        schedule.step()
        if (step + 1) % 500 == 0:
            print(f"step {step + 1}: loss {loss.item():.4f}", flush=True)
            save(tracer)
    save(tracer)


def save(tracer: Tracer) -> None:
    state = {name: each.half() if each.is_floating_point() else each for name, each in tracer.state_dict().items()}
    safetensors.torch.save_file({name: each.cpu().contiguous() for name, each in state.items()}, WEIGHTS)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
