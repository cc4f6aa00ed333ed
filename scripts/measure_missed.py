"""Write on each shipped model's card how often it misses foreign images: python -m scripts.measure_missed [MODEL ...]

Each model reads 1,000 images of every full foreign set of its data. Only the file's metadata changes.
"""

import sys
from dataclasses import replace
from itertools import chain
from pathlib import Path

import safetensors.torch

from benchmarks.shipped import shipped_names
from benchmarks.timing import header, row
from core import load_dataset, load_model
from core.data.catalogue import full_of, is_near, near_sets, usual_foreign
from core.methods.headers import read_header
from core.methods.model_files import model_path
from core.runtime.folders import staged
from core.training.foreign import MOST, missed_in


def measure(path: Path) -> None:
    model, held = load_model(path), read_header(path)
    data, yardstick = held.card.lineage.data, held.card.yardstick
    assert yardstick
    # `load_dataset` stops if a set is missing, so that no shipped figure comes from a stand-in.
    sets = map(load_dataset, dict.fromkeys(map(full_of, chain(near_sets(data), *usual_foreign(data)))))
    missed = tuple(missed_in(model, each, is_near(each.name, data), MOST) for each in sets)
    card = replace(held.card, yardstick=replace(yardstick, missed=missed))
    tensors = safetensors.torch.load(path.read_bytes())
    with staged(path) as scratch:
        scratch.write_bytes(safetensors.torch.save(tensors, {"doubtscope": held._replace(card=card).as_json()}))
    near, far = ([each for each in missed if each.is_near is kind] for kind in (True, False))
    figures = (", ".join(f"{each.title} {each.share:.1%}" for each in kind) for kind in (near, far))
    row(f"`{model.name}`", f"{yardstick.false_alarms:.1%}", *figures)


def main(*names: str) -> None:
    header("Model", "False alarms", "Missed, near", "Missed, far")
    for name in names or shipped_names():
        measure(model_path(name))


if __name__ == "__main__":
    main(*sys.argv[1:])
