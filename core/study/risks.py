"""The guards that some held-out images allow, one for each stop of a slider."""

from typing import NamedTuple

from torch import Tensor

from ..analysis.settings import Settings
from ..measures.calibration import COVERAGE, Evidence
from ..model import Model
from ..runtime.errors import DoubtscopeError
from .guard.guarding import Guard

RISKS = (0.01, 0.02, 0.03, 0.04, 0.05, 0.06, 0.08, 0.1, 0.12, 0.15, 0.2, 0.25, 0.3, 0.4, 0.5)


class Stop(NamedTuple):
    risk: float
    guard: Guard | None
    why_not: str = ""  # What it would take to prove this risk, if these images do not.


def stops(model: Model, probs: Tensor, labels: Tensor) -> list[Stop]:
    """Set a guard at each risk, and at the lowest that can be proven. `probs` [T,N,K] are under the default draws."""
    evidence = Evidence.of(probs, labels)

    def stop(risk: float, settle: bool = False) -> Stop:
        try:
            guard = Guard.set(model, evidence, risk, COVERAGE, Settings.draws, Settings.seed, settle=settle)
        except DoubtscopeError as error:
            return Stop(risk, None, str(error))
        return Stop(guard.promise.risk, guard)

    return [stop(risk) for risk in sorted({*RISKS, stop(RISKS[0], settle=True).risk})]
