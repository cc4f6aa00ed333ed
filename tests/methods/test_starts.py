"""What a fit takes over from its start, and what it checks first."""

import shlex

import pytest
import torch
from PIL import Image, ImageOps
from torch import nn

from core import DoubtscopeError, load_dataset, load_image, load_model, wrap
from core.methods.training import train as loudly
from core.study.setup import set_up

DIGITS = load_dataset("mnist-sample")
DATA = DIGITS.images[:60], DIGITS.labels[:60]


def train(*arguments, **options):
    return loudly(*arguments, **{"device": "cpu", "say": str} | options)


def written(root, pictures, labels):
    for place, (picture, label) in enumerate(zip(pictures, labels, strict=True)):
        (folder := root / str(int(label))).mkdir(parents=True, exist_ok=True)
        picture.save(folder / f"{place}.png")
    return root


@pytest.mark.parametrize("role", ["start", "backbone"])
def test_a_model_on_a_digit_lenet_finds_the_ink_too(role, tmp_path):
    inked = [
        ImageOps.invert(ImageOps.expand(Image.fromarray(each).resize((56, 56)), 30)) for each in DIGITS.pixels[:100]
    ]
    folder, lenet = written(tmp_path / "ink", inked, DIGITS.labels[:100]), load_model("mnist-point", "cpu")
    train(folder, "temperature", out=tmp_path / "m", **{role: lenet})
    model, file = load_model(tmp_path / "m", "cpu"), next(folder.glob("7/*"))
    assert model.card.figures["test"].accuracy >= 0.9
    assert load_image(file, model).equal(load_image(file, lenet))
    assert "10 pictures were searched for ink" in " ".join(set_up(model, folder).notes)
    assert not train(folder, "point", backbone="cifar10-point").card.reads_digits


def test_a_start_near_chance_stops_the_fit():
    wrong = DATA[0], (DATA[1] + 1) % 10
    with pytest.raises(DoubtscopeError, match=r"right on 0% of 48 images.*--skip-check"):
        train(wrong, "temperature", start="mnist-point")
    assert train(wrong, "temperature", start="mnist-point", skip_check=True).card.lineage.images == 48


class Tones(nn.Module):
    """It tells dark pictures from bright ones at a side of 64. It fails at 28, and is wrong at any other side."""

    def __init__(self):
        super().__init__()
        self.last = nn.Linear(1, 2)
        self.last.weight.data, self.last.bias.data = torch.tensor([[-9.0], [9.0]]), torch.zeros(2)

    def forward(self, images):
        assert images.shape[-1] > 28
        return self.last((images.mean((1, 2, 3))[:, None] - 0.5) * (1 if images.shape[-1] == 64 else -1))


@pytest.fixture
def mixed(tmp_path):
    pictures = [Image.new("RGB", (70 + place, 80), (place + 200 * (place % 2),) * 2 + (99,)) for place in range(40)]
    return written(tmp_path / "mixed", pictures, torch.arange(40) % 2)


def test_a_bare_start_gets_the_size_that_it_states_or_does_best_at(mixed, tmp_path):
    said, module = [], Tones()
    train(mixed, "laplace", start=module, out=tmp_path / "m", say=said.append)
    assert load_model(tmp_path / "m", "cpu", backbone=module).input_shape == (3, 64, 64)
    assert "It was right on 0% at 32, 100% at 64, 0% at 96, 0% at 128, 0% at 224, and gets 64x64." in " ".join(said)
    module.pretrained_cfg = {"input_size": (3, 48, 40)}
    assert train(mixed, "point", backbone=module, say=said.append).input_shape == (3, 48, 40)
    assert "gets the 48x40 that its pretrained_cfg states" in " ".join(said)
    with pytest.raises(DoubtscopeError, match="mixed sizes"):
        train(mixed, "point", backbone=Tones())


def test_training_images_are_known_as_load_image_prepares_them(mixed):
    generator = torch.Generator().manual_seed(0)
    for file in sorted(mixed.glob("*/*")):
        Image.fromarray(torch.randint(256, (70, 90, 3), generator=generator).byte().numpy()).save(file)
    model = train(mixed, "point", backbone=Tones(), size=48)
    images = torch.stack([load_image(file, model) for file in sorted(mixed.glob("*/*"))])
    assert len(set_up(model, (images, torch.arange(40) // 20)).data) == 4


def test_start_size_replaces_the_size_that_a_start_states(run, mixed, tmp_path):
    code = f"from core import wrap\nfrom {__name__} import Tones\ndef build():\n    return wrap(Tones(), 96)\n"
    (tmp_path / "tones.py").write_text(code)
    options = "--data", mixed, "--start", tmp_path / "tones.py", "--method", "temperature", "--out", tmp_path / "m"
    assert "nothing was fitted" in run("train", *options)[2]
    status, _, err = run("train", *options, "--start-size", 64)
    assert (status, load_model(tmp_path / "m", backbone=Tones()).input_shape) == (0, (3, 64, 64))
    *_, advice, command = err.splitlines()
    assert "needs about 207 labelled images" in advice and "only 4, so give it new photos" in advice
    assert shlex.split(command)[-4:] == ["--data", "NEW_PHOTOS", "--out", "guard.json"]


def test_the_suggested_guard_is_set_where_the_test_has_enough_images(run):
    *_, command = run("train", "--data", "mnist-sample", "--start", "mnist-point", "--method", "temperature")[
        2
    ].splitlines()
    status, out, _ = run(*shlex.split(command)[1:], "--shifts", "none")
    assert (status, "images like these 300" in out) == (0, True)


def test_familiarity_refuses_features_that_are_only_sums_of_pixels():
    for layers in ([], [nn.Conv2d(1, 4, 3, padding=1), nn.BatchNorm2d(4), nn.AvgPool2d(2)]):
        with pytest.raises(DoubtscopeError, match="would hold your pictures"):
            train(DATA, backbone=wrap(nn.Sequential(*layers, nn.Flatten(), nn.Linear(1024, 10)), 32, lambda x: x - 3))
