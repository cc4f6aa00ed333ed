"""Running a paired comparison in the background. The owner has one at a time, and so has each classroom visitor."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import streamlit as st

from core.analysis.settings import is_large
from core.data.catalogue import OWN, best_present
from core.figures.paper.result import Comparison
from core.model import Model
from core.runtime import jobs
from core.runtime.errors import DoubtscopeError
from core.runtime.folders import check_writable, staged
from core.study.auditing import Named
from core.study.comparison.comparing import Comparing

from ..shared.albums import album_of
from ..shared.background import keep_for_visitor, whereabouts
from ..shared.classroom import is_classroom
from ..shared.errors import toasting
from ..shared.given_setup import given
from ..shared.launch import LAUNCH
from ..shared.models import model_named
from .comparisons import VISITORS, comparisons_folder
from .family import data_of

_JOB = "comparing"
_owners: dict[str, jobs.Job] = {}  # Unlike a visitor's, the owner's job outlives a reload.


def _kept() -> Any:
    return st.session_state if is_classroom() else _owners


def present_job() -> jobs.Job | None:
    return _kept().get(_JOB)


def images_for(model: Model) -> dict[str, Any] | None:
    """Return the arguments of `Comparing` that give this model's images, or None if this visitor has none for it."""
    if (setup := given()) and model is setup.model:
        options = {name: getattr(LAUNCH, name) for name in ("foreign", "near", "hold_out", "skip_check")}
        return options | {"data": LAUNCH.data or best_present(data_of(model))}
    if data_of(model) != OWN:
        return {"data": best_present(data_of(model))}
    if not (album := album_of(model)):
        return None
    far, near = ([x for x in album.setup.foreign if (x.name in album.setup.near) == kind] for kind in (False, True))
    return {"data": album.setup.data, "foreign": far, "near": near}


@toasting
def start(model: Model, names: list[str], quick: bool, measure: str) -> None:
    """Compare the models `names` on the images of `model`. A classroom's comparison is quick, and is never stored."""
    asked, methods = images_for(model), {name: whereabouts(name) for name in names}
    assert asked
    if is_classroom() and (large := [name for name in names if is_large(model_named(name))]):
        raise DoubtscopeError(f"A classroom cannot compare so large a network as {large[0]}. Its owner can.")
    with jobs.lock:
        if (job := present_job()) and job.is_active:
            raise DoubtscopeError("Your last comparison has not finished yet.")
        if is_classroom():
            asked |= {"quick": True, "measure": measure, "in_memory": True}
            keep_for_visitor(_JOB, jobs.submit(None, _run, asked, methods, None))
            return
        # One folder serves all comparisons of these images, so that a model that was compared before is not run again.
        about = re.sub(r"[^\w-]+", "-", model.name)[-60:] if data_of(model) == OWN else data_of(model)
        out = comparisons_folder() / f"{about}-{'quick' if quick else 'full'}"
        check_writable(comparisons_folder())
        _progress_file().unlink(missing_ok=True)
        asked |= {"quick": quick, "measure": measure, "out": out}
        _owners[_JOB] = jobs.submit(comparisons_folder(), _run, asked, methods, _progress_file())


def collect() -> str | None:
    """Forget a job that has ended, and return the name of its comparison. If it failed, raise its error."""
    if not (job := present_job()) or job.is_active:
        return None
    _kept().pop(_JOB, None)
    if job.error:
        raise DoubtscopeError(job.error)
    if job.result and is_classroom():
        st.session_state.visitors_comparison = job.result
        return VISITORS
    return job.result


def progress() -> tuple[float, str]:
    """Return the share of the present stage that is done, and that stage's name."""
    if (job := present_job()) and (ahead := jobs.waiting_before(job)):
        return 0, f"Waiting behind {ahead}"
    with suppress(OSError):
        if not is_classroom():
            return tuple(json.loads(_progress_file().read_bytes()))
    return 0, "Comparing"


def _progress_file() -> Path:
    return comparisons_folder() / ".progress.json"


def _run(check: Callable[..., None], asked: dict[str, Any], methods: Mapping[str, Named], file: Path | None) -> Any:
    """Return the name of the stored comparison, or a classroom's comparison itself."""

    @contextmanager
    def bar(label: str, total: float) -> Iterator[Callable[[float], None]]:
        told = None

        def advance(done: float) -> None:
            nonlocal told
            check()
            if file and told != (told := min(round(done / total, 1), 1)):
                with suppress(PermissionError), staged(file) as scratch:  # Windows refuses while the page reads it.
                    scratch.write_text(json.dumps([told, label]), "utf-8")

        yield advance

    result = Comparing(**asked, bar=bar).run(methods)
    return result.folder.name if result.folder else Comparison.of(result)
