"""Rebuild the reference studies in assets/studies from the full test sets: python -m scripts.build_references

Names of models after the command rebuild only those.
"""

import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from core import load_dataset, load_model
from core.data.downloads import SOURCES
from core.runtime.folders import SHIPPED_MODELS
from core.study.planning import make_plan
from core.study.run import run_study
from core.study.storage import REFERENCES


def main(*models: str) -> None:
    for name in SOURCES:
        load_dataset(name)  # Stops here if one is missing: a reference never uses a sample.
    for name in models or sorted(path.stem for path in SHIPPED_MODELS.iterdir()):
        model = load_model(name, "cpu")  # So that every machine can repeat the random draws.
        with TemporaryDirectory() as folder:
            study = run_study(model, make_plan(model, model.card.lineage.data), Path(folder))
            skipped = shutil.ignore_patterns("conditions", ".lock")
            shutil.copytree(study.folder, REFERENCES / model.name, ignore=skipped, dirs_exist_ok=True)
        (REFERENCES / model.name).chmod(0o755)
        print(model.name, study.plan.id)


if __name__ == "__main__":
    main(*sys.argv[1:])
