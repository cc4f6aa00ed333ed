"""Clocks for the benchmarks, and the Markdown tables that they and the scripts print."""

import statistics
import time
from collections.abc import Callable

import torch


def seconds(work: Callable[[], object], budget: float = 1.5, runs: int = 4) -> float:
    """The median time of `work`, run at least `runs` times and for `budget` seconds. The first run only warms up."""
    times: list[float] = []
    while len(times) < runs or sum(times[1:]) < budget:
        began = time.perf_counter()
        work()
        if torch.cuda.is_initialized():
            torch.cuda.synchronize()
        times.append(time.perf_counter() - began)
    return statistics.median(times[1:])


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def header(*cells: str) -> None:
    print()
    row(*cells)
    row(*["---"] * len(cells))


def ms(duration: float) -> str:
    return f"{duration * 1e3:,.0f} ms" if duration >= 0.1 else f"{duration * 1e3:.3g} ms"


def ratio(value: float, target: float) -> str:
    """A speed-up beside the least that is aimed for."""
    verdict = "" if value >= target else ", missed"
    return f"{value:.1f}× (target {target:g}×{verdict})"


def in_turn(*clocks: Callable[[], float], rounds: int = 5) -> list[float]:
    """Each clock's median. They take turns, as a shared machine's speed drifts within seconds."""
    return [*map(statistics.median, zip(*([clock() for clock in clocks] for _ in range(rounds)), strict=True))]
