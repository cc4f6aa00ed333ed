"""Writing a model and its guard as one ONNX file, which appears only once onnxruntime has answered alike."""

import json
from collections.abc import Mapping
from dataclasses import asdict
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from ...analysis.matching import reads_digits
from ...analysis.settings import Settings
from ...data.datasets import load_dataset
from ...data.pixels import fit
from ...measures.rule import Decided, Rule
from ...measures.thresholds import READINGS
from ...model import Model, Movable
from ...runtime.errors import DoubtscopeError, how_to_install, running_users_code
from ...runtime.folders import staged
from ...runtime.outputs import check_output
from ...runtime.seeds import CPU, stream
from .guarding import Guard, probabilities
from .identity import probes
from .tracing import trace

TOLERANCE = 1e-4
MAX_BYTES = 2**31 - 2**24  # One ONNX file holds 2 GB.
NEED_A_GUARD = ("accepted", "plausible")


def why_no_export() -> str | None:
    if all(map(find_spec, ("onnx", "onnxruntime", "onnxscript"))):
        return None
    return f"Export needs the extra for ONNX. {how_to_install('export')}"


def write_onnx(model: Model, guard: Guard | None, path: Path) -> Path:
    if reason := why_no_export():
        raise DoubtscopeError(reason)
    from .onnx_graph import to_onnx

    rule, draws, seed = (guard.rule, guard.draws, guard.seed) if guard else (_unguarded(model), Settings.draws, 0)
    if reason := model.card.why_not_fixed:
        raise DoubtscopeError(f"{model.name} cannot be exported, as a file needs fixed draws: {reason}.")
    check_output(path, force=True)
    model = model.on(CPU) if isinstance(model, Movable) and model.device != CPU else model
    names, images = [name for name in Decided._fields if guard or name not in NEED_A_GUARD], _trials(model)
    probs = probabilities(model, images, draws, seed)  # It also fills the model's caches, which a trace must not do.

    def answer(image: Tensor) -> list[Tensor]:
        decided = rule(probabilities(model, image[None], draws, seed))._asdict()
        return [(decided[name].float() if decided[name].is_floating_point() else decided[name])[0] for name in names]

    failure = f"{model.name} cannot be written as ONNX."
    with running_users_code(failure):
        traced = trace(answer, images[0].clone(), model.name)
    if (size := sum(each.nbytes for each in traced.buffers())) > MAX_BYTES:
        raise DoubtscopeError(
            f"{model.name}'s {len(probs)} draws take {size / 1e9:.1f} GB, and one ONNX file holds 2 GB. Set a guard "
            "with fewer --draws, or fit a head on the network with `doubtscope train --start`."
        )
    with staged(path) as scratch:
        with running_users_code(failure):
            scratch.write_bytes(to_onnx(traced, images[0], names, _metadata(model, guard)).SerializeToString())
        del traced
        _compare(model.name, _run(model.name, scratch, images), rule, probs)
    return path


def _unguarded(model: Model) -> Rule:
    """A rule for the readings alone."""
    if not model.card.yardstick:
        raise DoubtscopeError(
            f"{model.name} has no readings of its own, so its export needs a guard. Set one with `doubtscope guard`."
        )
    return Rule("softmax", 1, 1, model.card.yardstick.reader)


def _trials(model: Model) -> Tensor:
    """Made-up images, and real ones for a model that can take them."""
    shape, samples = model.input_shape, ("mnist-sample", "cifar10-sample")
    real = [fit(load_dataset(name).take([0, 1]).images, shape) for name in samples if shape[0] in (1, 3)]
    return torch.cat([probes(shape), *real])


def _metadata(model: Model, guard: Guard | None) -> dict[str, str]:
    """Each value is JSON."""
    values = {
        "model": model.name,
        "classes": model.classes,
        "readings": READINGS,
        "rates": guard.rates if guard else model.card.yardstick and model.card.yardstick.statement,
        "input_shape": model.input_shape,
        "framing": model.card.framing and asdict(model.card.framing),
        "reads_digits": reads_digits(model),
        "promise": guard and asdict(guard.promise) | {"statement": guard.promise.sentences},
    }
    return {key: json.dumps(value) for key, value in values.items()}


def _run(name: str, file: Path, images: Tensor) -> dict[str, Tensor]:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4  # A failure arrives as an error, and would be printed too.
    with running_users_code(f"onnxruntime cannot run {name}'s file, so it was not kept."):
        session = onnxruntime.InferenceSession(file, options, providers=["CPUExecutionProvider"])
        outputs: Any = session.run(None, {session.get_inputs()[0].name: images.numpy()})
    return {each.name: torch.from_numpy(values) for each, values in zip(session.get_outputs(), outputs, strict=True)}


def _compare(name: str, outputs: Mapping[str, Tensor], rule: Rule, probs: Tensor) -> None:
    """Numbers must agree within the tolerance. So must decisions, unless a change that small would alter them."""
    nudges = 1 + TOLERANCE * torch.randn(8, *probs.shape, generator=stream(0, "nudges"))
    expected, nearby = rule(probs)._asdict(), [rule(probs * nudge)._asdict() for nudge in nudges]
    for output, got in outputs.items():
        if got.is_floating_point():
            agrees = torch.isclose(got.double(), expected[output], rtol=0, atol=TOLERANCE, equal_nan=True)
        else:
            agrees = torch.stack([got == each[output] for each in (expected, *nearby)]).any(0)
        if not agrees.all():
            gap = float((got.double() - expected[output].double())[~agrees].abs().max())
            raise DoubtscopeError(
                f"{name}'s file was not kept: in onnxruntime, its output {output!r} is off by {gap:.2g}, and "
                f"{TOLERANCE:g} is allowed. The network may compute outside torch, or use an operation that ONNX "
                "defines otherwise."
            )
