"""The real networks, against their own libraries."""

import json

import pytest
import torch
from PIL import Image

from core import DoubtscopeError, load_image, load_model
from core.backbones.hub.files import download_pretrained
from core.backbones.hub.pretrained import open_pretrained
from core.data.images import prepare, read_picture
from core.data.labels import match_labels
from core.figures.tiles import to_picture
from core.study.setup import set_up

pytestmark = pytest.mark.usefixtures("hub")

RESNET, DINO = "timm/resnet18.a1_in1k", "facebook/dinov2-small"
CLASSIFIERS = [RESNET, "microsoft/resnet-50", "google/vit-base-patch16-224"]


@pytest.fixture
def photo(photos, tmp_path):
    to_picture(photos[1]).resize((403, 300), Image.Resampling.BICUBIC).save(tmp_path / "ship.png")
    return tmp_path / "ship.png"


def framed(photo, opened):
    return prepare(read_picture(photo), opened.input_shape, None, opened.framing).image[None]


@torch.no_grad()
def by_its_library(name, photo):
    picture, folder = Image.open(photo), download_pretrained(name)
    if name == RESNET:
        import timm

        module = timm.create_model(f"local-dir:{folder}", pretrained=True).eval()
        return module(timm.data.create_transform(**timm.data.resolve_model_data_config(module))(picture)[None])
    import transformers

    pixels = transformers.AutoImageProcessor.from_pretrained(folder, backend="pil")(picture, return_tensors="pt")
    if name == DINO:
        return transformers.AutoModel.from_pretrained(folder, use_kernels=False)(**pixels).pooler_output
    return transformers.AutoModelForImageClassification.from_pretrained(folder, use_kernels=False)(**pixels).logits


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_a_classifier_agrees_with_its_library_and_knows_its_synsets(name, photo):
    opened = open_pretrained(name, "cpu")
    logits = opened.features(framed(photo, opened)) @ opened.last_layer[:, :-1].T + opened.last_layer[:, -1]
    torch.testing.assert_close(logits, by_its_library(name, photo), atol=1e-3, rtol=0)
    assert opened.features(torch.zeros(1, 3, 112, 112)).shape == (1, opened.last_layer.shape[1] - 1)

    assert len(set(opened.classes)) == 1000
    wanted = {"n01440764": 0, "English_springer": 217, "n02012849": 134, "crane (n03126707)": 517, "n03710721": 639}
    wanted |= {"maillot": 638, "Cardigan": 264, "cardigan": 474}
    assert match_labels(list(wanted), opened.classes, True, other_names=opened.other_names).indices == wanted
    with pytest.raises(DoubtscopeError, match=r"Call it one of 'crane \(n02012849\)', 'crane \(n03126707\)'"):
        match_labels(["crane"], opened.classes, True, other_names=opened.other_names)


def test_a_network_without_a_classifier_gives_features(photo):
    opened = open_pretrained(DINO, "cpu")
    torch.testing.assert_close(opened.features(framed(photo, opened)), by_its_library(DINO, photo), atol=1e-3, rtol=0)
    images = torch.full((1, 3, 112, 112), 0.5, requires_grad=True)
    assert torch.autograd.grad(opened.features(images)[0, 0], images)[0].any()
    assert opened.last_layer is None
    with pytest.raises(DoubtscopeError, match=f"--backbone {DINO}"):
        load_model(DINO, "cpu")


def test_every_way_in_frames_a_picture_once(photo, tmp_path):
    model, expected = load_model(RESNET, "cpu"), framed(photo, open_pretrained(RESNET, "cpu"))[0]
    assert load_image(photo, model).equal(expected)
    for synset in ("n03095699", "n01440764"):
        (tmp_path / "val" / synset).mkdir(parents=True)
        (tmp_path / "val" / synset / "ship.png").write_bytes(photo.read_bytes())
    setup = set_up(model, tmp_path / "val", [torch.stack([expected, expected])])
    assert sorted(setup.data.labels.tolist()) == [0, 510]
    assert setup.data.images[0].equal(expected)
    assert setup.foreign[0].images[0].equal(expected)


def test_the_predict_command_takes_a_hub_name(run, photo):
    status, out, _ = run("predict", photo, "--model", RESNET, "--json", "--draws", 2)
    assert status == 0
    assert json.loads(out)["label"] == open_pretrained(RESNET, "cpu").classes[by_its_library(RESNET, photo).argmax()]
