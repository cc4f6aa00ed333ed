"""Whether a study shows poor uncertainty, and the command that mends it."""

import shlex
from collections.abc import Sequence
from pathlib import PurePath
from typing import NamedTuple

from ..data.catalogue import CATALOGUE, full_of
from .current_decision import decision_of
from .decision import leading_scores
from .storage import REFERENCES, Study, open_study

BACKBONE, METHOD, OUT = "facebook/dinov2-small", "familiarity", "mended.safetensors"
# For each set, the shipped model to try instead, with the options of its study. A hub network's takes long.
BETTER = {"mnist": ("mnist-open-set",), "cifar10": ("cifar10-familiarity", "--quick")}
TELLING = ("H3", "H4", "H5", "H6", "H7")  # These say whether the two parts tell a bad picture from an unfamiliar one.
SOME_MODEL, SOME_PHOTOS = "MODEL", "TRAINING_PHOTOS"


class Given(NamedTuple):
    """How the user named the model and the data, as far as that is known."""

    model: str | None = None
    data: str | None = None
    size: str | None = None
    in_python: bool = False  # The model was an object, which no command can name.
    needs_backbone: bool = False  # Its file opens only with --backbone, which `train` takes for something else.
    hold_out: Sequence[str] = ()  # Classes of the data that the network was trained without.

    def without_paths(self, title: str) -> "Given":
        """What a report may hold, which already calls the model by its `title`."""
        model = self.model and (self.model if self.model == title else PurePath(self.model).name)
        return self._replace(model=model, data=self.data if self.data in CATALOGUE else None)

    def without_names(self) -> "Given":
        return self._replace(model=None, data=None, hold_out=())


NOTHING_GIVEN = Given()


class Mending(NamedTuple):
    sentences: list[str]  # What is poor, and what the command does about it.
    command: str


def mending(study: Study, measure: str, given: Given = NOTHING_GIVEN) -> Mending | None:
    """The advice for a finished study, or None if its uncertainty is not poor or nothing here would mend it."""
    if not study.is_finished:
        return None
    # The thesis's measure is for reproducing the thesis, and under it every model looks poor.
    judged, about = "variance" if measure == "thesis" else measure, study.results.get("model", {})
    faults = _faults(study, judged)
    if not faults or about.get("method") == METHOD or about.get("channels", 3) not in (1, 3):
        return None
    why = f"Under the {judged} measure this uncertainty is poor: {'; '.join(faults)}."
    if shipped := _shipped_name(study):
        data = open_study(REFERENCES / shipped).plan.data
        if full_of(study.plan.data) == data:
            return _shipped_mending(why, shipped, *BETTER[data])
        given = given._replace(model=shipped)
    keeps_model = about.get("one_network", True) and not given.needs_backbone
    return _training(why, given if study.plan.labelled else given._replace(data=None), keeps_model)


def _faults(study: Study, measure: str) -> list[str]:
    about = {"measure": measure, "sampling": study.plan.samplings[0]}
    verdicts = {row["hypothesis"]: row["verdict"] for row in study.rows("verdicts", **about)}
    decision, faults = decision_of(study, measure), []
    if not (verdicts and decision):
        return []
    if unmet := [name for name in TELLING if verdicts[name] in ("fails", "partial")]:
        faults.append(f"{', '.join(unmet)} {'do' if len(unmet) > 1 else 'does'} not hold in full")
    if not isinstance(rows := decision["catches"]["foreign"], str) and (leading := leading_scores(rows)):
        faults.append(f"the {leading[0]} score finds foreign images better")
    if study.plan.draws == 1 and study.results.get("model", {}).get("members", 1) == 1:
        faults.append("one network gives no epistemic part")
    return faults


def _shipped_name(study: Study) -> str | None:
    """The shipped model that it studied, if any. A user's file may have the same name, so the weights must agree."""
    name = study.plan.model
    has_reference = name in (folder.name for folder in REFERENCES.iterdir())
    return name if has_reference and open_study(REFERENCES / name).plan.weights == study.plan.weights else None


def _shipped_mending(why: str, studied: str, better: str, *options: str) -> Mending | None:
    does = f"The shipped {better} was trained to tell a bad picture from an unfamiliar one. This studies it:"
    command = shlex.join(["doubtscope", "study", "--model", better, *options, "--out", better])
    return None if better == studied else Mending([why, does], command)


def _training(why: str, given: Given, keeps_model: bool) -> Mending:
    """The command, or the call in Python. `keeps_model` says whether the audited network can be its start."""
    data, sentences = given.data or SOME_PHOTOS, [why]
    what = "keeps your network's predictions" if keeps_model else "fits a new classifier"
    sentences.append(f"The familiarity method {what}, and learns from labelled photos which pictures are familiar.")
    if given.data is None:
        sentences.append(f"For {SOME_PHOTOS}, give your training photos, with a folder for each class.")
    if data not in CATALOGUE or full_of(data) != data:  # A full set has a training split of its own.
        images = "These are the audited images, so prefer your training photos: a" if given.data else "A"
        sentences.append(f"{images} later audit leaves out every image that the method was fitted on.")
    if keeps_model and not given.model:
        sentences.append(f"For {SOME_MODEL}, give the model that was audited.")
    start = (given.model or SOME_MODEL) if keeps_model else None
    if given.in_python:
        source = repr(data) if given.data else data
        options = f"start={SOME_MODEL}, " if start else ""
        options += f"hold_out={list(given.hold_out)!r}, " if given.hold_out else ""
        call = f"train({source}, method={METHOD!r}, {options}backbone={BACKBONE!r}, out={OUT!r})"
        return Mending(sentences, f"from doubtscope.core import train; mended = {call}")
    flags = {"--start": start, "--backbone": BACKBONE, "--method": METHOD, "--data": data}
    flags["--start-size"] = start and given.size
    words = [word for flag, value in flags.items() if value for word in (flag, value)]
    words += [word for name in given.hold_out for word in ("--hold-out", name)]
    return Mending(sentences, shlex.join(["doubtscope", "train", *words, "--out", OUT]))
