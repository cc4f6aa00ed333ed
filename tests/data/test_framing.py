import json
from dataclasses import asdict

import numpy as np
import pytest
from PIL import Image
from torchvision import transforms

from core import DoubtscopeError
from core.data import framing
from core.data.framing import Framing


def noise(height, width):
    return Image.fromarray(np.random.default_rng(0).integers(0, 256, (height, width, 3), dtype=np.uint8))


@pytest.mark.parametrize("sides", [(50, 77), (91, 40), (20, 23), (40, 40)])
@pytest.mark.parametrize("squash", [False, True])
def test_a_picture_is_framed_as_torchvision_does(sides, squash):
    resize = transforms.Resize((35, 35) if squash else 35, transforms.InterpolationMode.BICUBIC)
    expected = transforms.CenterCrop(32)(resize(noise(*sides)))
    assert Framing(0.9, squash, rounds=True).apply(noise(*sides), 32, 32).tobytes() == expected.tobytes()


def test_an_uneven_margin_is_rounded_down_unless_it_is_to_be_rounded():
    picture = Image.fromarray(np.array([[0, 1, 2, 3]], np.uint8))
    assert [Framing(rounds=rounds).apply(picture, 1, 1).getpixel((0, 0)) for rounds in (False, True)] == [1, 2]


def test_a_thin_strip_is_framed_alike_without_being_enlarged_whole(monkeypatch):
    whole = np.asarray(Framing(0.875).apply(noise(4, 300), 28, 28), int)
    monkeypatch.setattr(framing, "MOST_PIXELS", 0)
    assert np.abs(np.asarray(Framing(0.875).apply(noise(4, 300), 28, 28)) - whole).max() <= 1


def test_a_stored_framing_is_checked():
    assert Framing(**json.loads(json.dumps(asdict(Framing(0.95, True))))) == Framing(0.95, True)
    for stored in ({"crop": 0}, {"interpolation": "best"}):
        with pytest.raises(DoubtscopeError):
            Framing(**stored)
