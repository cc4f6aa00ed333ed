"""What tells one network from another: all that it has stored, and what it answers, class by class."""

import re
from collections.abc import Collection, Sequence

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_leaves

from ...runtime.seeds import stream
from ..predicting import digest_of
from .modules import is_frozen, weights_of

DIRECTIONS = 2


def fingerprint(kind: str, modules: Sequence[nn.Module], scratch: Collection[str], logits: Tensor) -> str:
    """Two hashes, joined by a dash: of what the modules have stored, and of their logits [N,K] for probe images.

    The logits stand for what no weight shows, such as the preprocessing and the code of `forward`. They are rounded to
    three digits, so that another machine's arithmetic rarely shows. `scratch` names buffers that every pass overwrites.
    """
    layout = re.sub(r" at 0x\w+", "", repr(modules))
    states = [weights_of(module) if is_frozen(module) else module.state_dict() for module in modules]
    values = tree_leaves([value for state in states for name, value in state.items() if name not in scratch])
    tensors = (
        each.dequantize() if each.is_quantized else each.to_dense() for each in values if isinstance(each, Tensor)
    )
    answered = " ".join(f"{value:.3g}" for value in sketch(logits[None]).flatten().tolist())
    return f"{digest_of(tensors, f'{kind} {layout}')}-{digest_of((), answered)[:16]}"


def stored_part(fingerprint: str) -> str:
    """The part of any model's fingerprint that is the same on every machine. A model file's has no other."""
    return fingerprint.partition("-")[0]


def sketch(logits: Tensor) -> Tensor:
    """Logits [T,N,K] as a few numbers an image, [N,DIRECTIONS].

    Each is a sum over all draws and classes with fixed random weights, so a change in any one class shows.
    """
    logits = logits.cpu().double()
    centred = (logits - logits.mean(2, keepdim=True)).transpose(0, 1).flatten(1)
    directions = torch.rand(centred.shape[1], DIRECTIONS, generator=stream(0, "sketch"), dtype=torch.float64)
    return centred @ (2 * directions - 1)
