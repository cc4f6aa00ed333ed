"""Finding out what a user's modules are, by running a few images through them."""

import re
import warnings
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_leaves

from ...data.pixels import Shape
from ...runtime.errors import DoubtscopeError, is_out_of_memory
from ...runtime.seeds import stream
from ..fingerprints import digest_of, sketch
from .draws import Draw, Dropout, Ensemble, Forward, MixedDropout, Perturbation, Sampling
from .dropout import Run, alike, randomness_of, wake
from .modules import Operations, is_frozen, weights_of
from .outputs import image_by_image

_NEEDS = {
    "ensemble": "that takes a list of modules",
    "sampling": "it gives the same answer every time",
    "dropout": "no dropout changes its answer",
    "perturbation": "it has no float weights that could take noise",
}


class Behaviour(NamedTuple):
    """What a few probe images showed."""

    draws: Sampling
    classes: int
    repeats: bool  # Whether a seed gives the same draw again.
    shares: bool  # Whether every image of a batch gets the same draw.
    vectorises: bool  # Whether `image_by_image` can make a batch share a draw that it otherwise would not.
    has_gradients: bool
    is_quantised: bool
    caveats: list[str]  # Sentences on any parts of the network that the draws do not reach.
    fingerprint: str


def probe_images(shape: Shape) -> Tensor:
    return torch.rand(3, *shape, generator=stream(0, "probes"))


@torch.no_grad()
def probe(
    name: str,
    modules: Sequence[nn.Module],
    shape: Shape,
    names: Sequence[str] | None,
    method: str | None,
    call: Callable[[Forward, Tensor, Draw], Tensor],
) -> Behaviour:
    probes = probe_images(shape)

    def run(forward: Forward, images: Tensor = probes, number: int = 0) -> Tensor:
        return call(forward, images, Draw(number, len(modules), 0, None))

    with Operations() as operations:
        plain = [run(module) for module in modules]
    is_quantised = any(each.startswith("quantized::") for each in operations.names)
    last_step = "" if is_quantised else _last_step(partial(run, modules[0]), probes)
    _check_logits(name, plain, names, last_step)
    scratch = {each for module in modules for each in _overwritten(module, partial(run, module, probes[:2], 1))}
    if any(each.endswith("running_mean") for each in scratch):
        raise DoubtscopeError(
            f"{name}'s batch norm stays in training mode, so an answer would depend on the other images. "
            "Call eval() before you trace or export it."
        )

    draws, caveats = _way_of_drawing(name, modules, method, operations.names, partial(run, images=probes[:1]))
    if is_quantised and isinstance(draws, Perturbation):
        caveats.append("Its quantised layers get none.")
    forward = draws.forward(Draw(0, len(modules), 0, None))
    repeats = alike(together := run(forward), run(forward))
    is_mixed = isinstance(draws, MixedDropout)
    shares = repeats and not is_mixed and all(alike(together[-size:], run(forward, probes[-size:])) for size in (1, 2))
    # Quantised layers scale a batch as a whole, so they have to see each image alone.
    vectorises = (
        repeats and not (shares or is_quantised) and isinstance(draws, Dropout) and _vectorises(forward, run, probes)
    )
    identity = _fingerprint(f"{draws.method} {shape}", modules, scratch, together)
    return Behaviour(
        draws, plain[0].shape[1], repeats, shares, vectorises, bool(last_step), is_quantised, caveats, identity
    )


def _way_of_drawing(
    name: str, modules: Sequence[nn.Module], method: str | None, operations: set[str], run: Run
) -> tuple[Sampling, list[str]]:
    """The first way that fits and that `method` allows, and what must be said about it."""
    if len(modules) > 1:
        if method not in (None, Ensemble.method):
            raise DoubtscopeError(f"{name} cannot be treated as {method}: it is a list of modules.")
        return Ensemble(modules), []
    asleep = randomness_of(modules[0], run)
    samples = bool(asleep.generators) or asleep.unseeded
    # Gaussian noise is a posterior of its own. Other chance may be one dropout of several, which is always on.
    is_bayesian = asleep.unseeded or any("normal" in each or "randn" in each for each in operations)
    if samples and (method == Sampling.method or (is_bayesian and not method)):
        return Sampling(modules), []
    caveats = []
    if method in (None, Dropout.method):
        woken = wake(modules[0], asleep, run)
        if woken.left_asleep:
            caveats.append(f"Training mode does not work for {', '.join(woken.left_asleep)}, so it is not used there.")
        if asleep.masks or woken.randomness != asleep or (samples and method and not is_bayesian):
            is_mixed = woken.randomness.generators or woken.randomness.unseeded
            return (MixedDropout if is_mixed else Dropout)([woken.module]), caveats
    if samples and not method:
        return Sampling(modules), caveats
    if method in (None, Perturbation.method) and weights_of(modules[0]):
        return Perturbation(modules), caveats
    raise DoubtscopeError(f"{name} cannot be treated as {method or 'a network'}: {_NEEDS[method or 'perturbation']}.")


def _last_step(run: Callable[[Tensor], Tensor], probes: Tensor) -> str:
    """Autograd's name for the operation that gives the logits. It is empty where no gradient reaches the images."""
    try:
        with torch.enable_grad():
            images = probes[:1].clone().requires_grad_()
            logits = run(images)
            torch.autograd.grad(logits.sum(), images)
    except (DoubtscopeError, RuntimeError) as error:
        if is_out_of_memory(error):
            raise
        return ""
    return logits.grad_fn.name() if logits.grad_fn else ""


def _overwritten(module: nn.Module, run: Callable[[], Tensor]) -> list[str]:
    """The buffers that another pass changes, such as a counter or the last draw's noise."""
    before = {name: buffer.clone() for name, buffer in module.named_buffers()}
    if before:
        run()
    return [name for name, buffer in module.named_buffers() if name not in before or not buffer.equal(before[name])]


def _vectorises(forward: Forward, run: Callable[[Forward, Tensor], Tensor], probes: Tensor) -> bool:
    # Torch warns where it would only loop over the images, which gains nothing.
    with suppress(DoubtscopeError), warnings.catch_warnings():
        warnings.filterwarnings("error", "There is a performance drop")
        together = run(image_by_image(forward), probes)
        return alike(together, torch.cat([run(forward, image) for image in probes.split(1)]))
    return False


def _check_logits(name: str, outputs: list[Tensor], names: Sequence[str] | None, last_step: str) -> None:
    classes = outputs[0].shape[1]
    if any(each.shape[1] != classes for each in outputs):
        raise DoubtscopeError(f"The modules of {name} differ in their number of classes.")
    if names and len(names) != classes:
        raise DoubtscopeError(f"{name} gives {classes} logits, but has {len(names)} class names.")
    sums_to_one = any((each >= 0).all() and ((each.sum(1) - 1).abs() < 1e-2).all() for each in outputs)
    if sums_to_one or last_step.startswith("Sigmoid"):
        raise DoubtscopeError(f"{name} returns probabilities, not logits. Remove its last softmax or sigmoid.")


def _fingerprint(kind: str, modules: Sequence[nn.Module], scratch: Collection[str], logits: Tensor) -> str:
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
