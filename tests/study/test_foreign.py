import numpy as np
import pytest
import torch
from PIL import Image
from torch.utils.data import DataLoader, TensorDataset

from core import load_dataset
from core.study.foreign import foreign_sources

IMAGES, LABELS = torch.zeros(6, 3, 8, 8), torch.arange(6)
GREY = np.zeros((6, 8, 8), np.uint8)
SOURCES = {
    "a path": "photos",
    "a tensor": IMAGES,
    "an array": GREY,
    "tensors": (IMAGES, LABELS),
    "arrays": (GREY, LABELS.numpy()),
    "a pair as a list": [IMAGES, LABELS],
    "named labels": (IMAGES, list("abcdef")),
    "one-hot labels": (IMAGES, torch.eye(6)),
    "a loader": DataLoader(TensorDataset(IMAGES, LABELS)),
    "our own set": load_dataset("letters-sample"),
    "samples": list(zip(IMAGES, LABELS, strict=True)),
    "two samples": [(IMAGES[0], 0), (IMAGES[1], 1)],
    "pictures": [Image.new("L", (8, 8))] * 2,
    "tensors of one picture": list(IMAGES),
}


@pytest.mark.parametrize("source", SOURCES.values(), ids=list(SOURCES))
def test_a_source_counts_once_alone_and_in_a_list(source):
    for given, count in ((source, 1), ([source], 1), ([source, source], 2), ((source, source, source), 3)):
        assert [each is source for each in foreign_sources(given)] == [True] * count


def test_sources_of_different_kinds_stay_apart():
    assert [len(foreign_sources(each)) for each in (None, (), [IMAGES, "photos"], (IMAGES, GREY))] == [0, 0, 2, 2]
