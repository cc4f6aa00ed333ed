"""Zennit's counterparts of our LRP rules, for the tests and benchmarks that compare with it."""

from typing import Any

from torch import Tensor


def composite(rule: str, black: Tensor, white: Tensor) -> Any:
    """Zennit's counterpart of each of our rules, for a first layer whose inputs lie between these."""
    from zennit import canonizers, composites, rules, types

    merged = [canonizers.SequentialMergeBatchNorm()]
    if rule == "composite":
        return composites.EpsilonGammaBox(black, white, canonizers=merged)
    hook = rules.Epsilon() if rule == "epsilon" else rules.AlphaBeta(alpha=1, beta=0)
    passed = [(types.Activation, rules.Pass()), (types.BatchNorm, rules.Pass())]
    return composites.LayerMapComposite([*passed, (types.Linear, hook)], canonizers=merged)
