"""How often foreign images are missed, which means that they read as sure."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

LISTED = 3  # A statement names so many sets of each kind.
UNMEASURED = (
    "How often foreign images are missed has not been measured: train with --hold-out CLASS, or give study or app a "
    "--near or --foreign set."
)


class Missed(NamedTuple):
    """What became of one set of real foreign images. Sets are never pooled, as an easy one would hide a hard one."""

    title: str
    is_near: bool
    sure: int
    images: int

    @property
    def share(self) -> float:
        return self.sure / self.images


def updated(earlier: Iterable[Missed], later: Sequence[Missed]) -> tuple[Missed, ...]:
    """Both, except that a set that was measured again has only its later figure."""
    again = {each.title for each in later}
    return (*(each for each in earlier if each.title not in again), *later)


def missed_statement(sets: Sequence[Missed]) -> str:
    """One sentence with the near sets and then the far ones, each with the most missed first."""
    if not sets:
        return UNMEASURED
    near, far = map(_listed, _by_kind(sets))
    return f"Foreign images missed (read as sure): near, {near}; far, {far}."


def worst_statement(sets: Sequence[Missed]) -> str:
    """The same with the most missed set of each kind alone."""
    near, far = (_listed(kind[:1]) for kind in _by_kind(sets))
    return f"Foreign images missed, at worst: near, {near}; far, {far}." if sets else UNMEASURED


def _by_kind(sets: Sequence[Missed]) -> list[list[Missed]]:
    ranked = sorted(sets, key=lambda each: -each.share)
    return [[each for each in ranked if each.is_near is is_near] for is_near in (True, False)]


def _listed(sets: Sequence[Missed]) -> str:
    words = [f"{_percent(each)} of {each.title}" for each in sets[:LISTED]]
    words += ["no more of any other set"] if len(sets) > LISTED else []
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]])) or "not measured"


def _percent(missed: Missed) -> str:
    """Few images are given as a count, and a few misses are never rounded to none."""
    if missed.images < 100:
        return f"{missed.sure} in {missed.images}"
    return "under 1%" if 0 < missed.share < 0.01 else f"{missed.share:.0%}"
