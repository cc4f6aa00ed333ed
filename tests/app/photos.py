"""Made-up photos, and a tiny network that stands in for the backbone on the tests' own hub."""

import io
import json
import zipfile

import numpy as np
import pytest
from PIL import Image

from core.study.mending import BACKBONE
from tests.backbones.hub.conftest import own_hub as own_hub
from tests.backbones.hub.conftest import tiny as tiny

COLOURS = {"<i>red": (200, 60, 60), "green": (60, 200, 60), "blue": (60, 60, 200)}


def photos_zip(each=20, classes=tuple(COLOURS), copies=1):
    """A zip of class folders, whose photos have mixed sizes and a tint for each class."""
    random = np.random.default_rng(0)
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name in classes:
            for number in range(each):
                pixels = (COLOURS[name] + random.normal(0, 45, (6, 8, 3))).clip(0, 255).astype(np.uint8)
                Image.fromarray(pixels).resize((160 + number, 130)).save(photo := io.BytesIO(), "JPEG")
                for copy in range(copies):
                    archive.writestr(f"tints/{name}/{number}-{copy}.jpg", photo.getvalue())
    return file.getvalue()


@pytest.fixture
def stand_in(own_hub, tiny, own_folders, monkeypatch):
    """The hub offers the tiny network under the first backbone's name, to this process and to those it starts."""
    offered = own_hub.repositories["tiny/vit"]
    config = json.loads(offered["config.json"])
    config["model_args"]["dynamic_img_pad"] = True  # So that it takes any size.
    own_hub.repositories[BACKBONE] = offered | {"config.json": json.dumps(config).encode()}
    monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{own_hub.server_port}")
    monkeypatch.setenv("HF_HOME", str(own_folders / "hf"))
    monkeypatch.setenv("HF_HUB_CACHE", str(own_folders / "hub"))
    monkeypatch.setenv("HF_HUB_OFFLINE", "0")
    return own_hub
