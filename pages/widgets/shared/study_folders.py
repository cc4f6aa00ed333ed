"""Where the app keeps the user's own studies."""

import shutil
from pathlib import Path

from core.runtime.errors import DoubtscopeError
from core.runtime.folders import home_folder
from core.study.plan import Plan
from core.study.storage import HEADER, REFERENCES, locked


def delete_study(folder: Path) -> None:
    """Delete a study, even a damaged one, but only from the user's folder of studies, which holds nothing else."""
    if folder.parent != home_folder() / "studies":
        raise DoubtscopeError(f"{folder} is not one of your own studies.")
    with locked(folder):
        (folder / HEADER).unlink(missing_ok=True)
    shutil.rmtree(folder)


def own_folder(plan: Plan) -> Path:
    return home_folder() / "studies" / plan.id


def study_folders() -> list[Path]:
    """List the reference studies, MNIST's first, and then the user's own, the newest first."""
    own = sorted((home_folder() / "studies").glob(f"*/{HEADER}"), key=lambda path: -path.stat().st_mtime)
    shipped = sorted(REFERENCES.glob(f"*/{HEADER}"), key=lambda path: ("mnist" not in path.parent.name, path))
    return [path.parent for path in shipped + own]
