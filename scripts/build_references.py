"""Rebuild the reference studies in assets/studies from the full test sets.

python -m scripts.build_references [MODEL...] [--processes N]
"""

import argparse
import shutil
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import torch

from benchmarks.shipped import shipped_lenets, shipped_names
from core import load_dataset, load_model
from core.data.catalogue import CATALOGUE
from core.study.planning import make_plan
from core.study.run import run_study
from core.study.storage import REFERENCES

IMAGES_FOR_LARGE = 300  # A backbone from the hub takes a thousand times as long over an image as LeNet does.


def build(name: str) -> None:
    model = load_model(name, "cpu")  # So that every machine can repeat the random draws.
    images = None if name in shipped_lenets() else IMAGES_FOR_LARGE
    with TemporaryDirectory() as folder:
        study = run_study(model, make_plan(model, model.card.lineage.data, images=images), Path(folder))
        skipped = shutil.ignore_patterns("conditions", ".lock")
        shutil.copytree(study.folder, REFERENCES / model.name, ignore=skipped, dirs_exist_ok=True)
    (REFERENCES / model.name).chmod(0o755)
    print(model.name, study.plan.id, flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=shipped_names(), help="by default, all shipped models")
    parser.add_argument("--processes", type=int, default=1, help="how many studies run at once, sharing the cores")
    options = parser.parse_args()
    for name in CATALOGUE:
        load_dataset(name)  # Stops here if one is missing: a reference never uses a sample.
    threads = max(1, torch.get_num_threads() // options.processes)
    with ProcessPoolExecutor(options.processes, get_context("spawn"), torch.set_num_threads, (threads,)) as pool:
        list(pool.map(build, options.models))


if __name__ == "__main__":
    main()
