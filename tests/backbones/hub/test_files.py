import hashlib
import json
import socket

import pytest
import torch

from core import DoubtscopeError
from core.backbones.hub import files
from core.backbones.hub.files import download_pretrained, is_downloaded, is_hub_name
from core.backbones.hub.pretrained import hub_model, open_pretrained


def refusal(name, **options):
    with pytest.raises(DoubtscopeError) as error:
        open_pretrained(name, "cpu", **options)
    assert "\n" not in str(error.value)
    return str(error.value)


def test_paths_are_no_hub_names(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for folder in ("saved", "timm"):
        (tmp_path / folder).mkdir()
    (tmp_path / "timm/mine").touch()
    assert all(map(is_hub_name, ["timm/resnet18.a1_in1k", "microsoft/resnet-50", "some_one/net.v2"]))
    paths = ["models/x.safetensors", "a/b.PT", "a/net.py:build", "saved/typo", "timm/mine", "./a", "../a", "/a", "~/a"]
    assert not any(map(is_hub_name, [*paths, "a/b/c", "mnist-variational", "a/b\n", tmp_path]))


def test_a_download_takes_only_what_it_needs_and_happens_once(own_hub, tiny):
    assert not is_downloaded("tiny/vit")
    assert not own_hub.asked
    shares = []
    folder = download_pretrained("tiny/vit", on_progress=shares.append)
    assert shares == sorted(shares)
    assert shares[-1] == 1
    assert sorted(each.name for each in folder.iterdir()) == ["config.json", "model.safetensors"]
    own_hub.asked.clear()
    opened = open_pretrained("tiny/vit", "cpu")
    assert opened is open_pretrained("tiny/vit", "cpu", opened.revision)
    assert opened.weights == hashlib.sha256(own_hub.repositories["tiny/vit"]["model.safetensors"]).hexdigest()
    assert is_downloaded("tiny/vit", opened.revision)
    assert not is_downloaded("tiny/vit", "1" * 40)
    assert not own_hub.asked


def test_a_network_answers_as_its_module_and_leaves_the_generator_alone(tiny):
    images, state = torch.rand(2, 3, 32, 32, generator=torch.Generator().manual_seed(0)), torch.get_rng_state()
    opened = open_pretrained("tiny/vit", "cpu")
    logits = opened.features(images) @ opened.last_layer[:, :-1].T + opened.last_layer[:, -1]
    torch.testing.assert_close(logits, tiny((images - 0.4) / 0.2))
    assert opened.features(torch.zeros(1, 3, 48, 64)).shape == (1, 64)
    with pytest.raises(DoubtscopeError, match=r"cannot take images of 20x20.*Its own size is 32x32"):
        opened.features(torch.zeros(1, 3, 20, 20))
    model = hub_model("tiny/vit", "cpu", size=48)
    assert (model.classes, model.input_shape) == (("cat, true cat", "crane (1)", "crane (2)"), (3, 48, 48))
    assert model.fingerprint != hub_model("tiny/vit", "cpu").fingerprint
    assert torch.get_rng_state().equal(state)


@pytest.mark.parametrize(
    "config",
    [
        {"auto_map": {"AutoModel": "modeling.Net"}},
        {"_attn_implementation_internal": "someone/kernel"},
        {"vision_config": {"attn_implementation": "someone/kernel"}},
    ],
)
def test_a_network_that_asks_for_code_is_refused_before_its_weights_are_fetched(own_hub, config):
    offered = {"model.safetensors": b"0", "preprocessor_config.json": b"{}", "modeling.py": b"0"}
    own_hub.repositories["odd/net"] = offered | {"config.json": json.dumps({"model_type": "vit", **config}).encode()}
    assert "needs code from the hub" in refusal("odd/net")
    assert not any(path.endswith((".py", ".safetensors")) for path in own_hub.asked)
    assert not is_downloaded("odd/net")


@pytest.mark.parametrize(
    ("offered", "message"),
    [
        ({"config.json": b"{}", "pytorch_model.bin": b"0"}, "pickles can run code"),
        ({"config.json": b"{}", "model.safetensors": b"0"}, "not a network for images"),
        ({"config.json": b"[", "model.safetensors": b"0"}, "config.json is damaged"),
        ({"config.json": b'{"architecture": "hf-hub:a/b"}', "model.safetensors": b"0"}, "does not know the arch"),
        ({"config.json": b'{"architecture": "test_vit"}', "model.safetensors": b"0"}, "If its files are damaged"),
        (None, "does not offer odd/net. Check the name"),
    ],
)
def test_what_cannot_be_opened_gets_one_line(own_hub, offered, message):
    own_hub.repositories["odd/net"] = offered
    assert message in refusal("odd/net")
    assert not any(path.endswith(".bin") for path in own_hub.asked)


def test_a_revision_cannot_be_a_path(own_hub):
    assert "is not a name on the hub" in refusal("odd/net", revision="../../other")
    assert not own_hub.asked


def test_a_hub_that_fails_or_is_silent_gets_one_line(own_hub, monkeypatch):
    own_hub.status = 503
    assert "does not answer (status 503)" in refusal("odd/net")
    monkeypatch.setattr(files, "TIMEOUT_SECONDS", 0.1)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        monkeypatch.setattr("huggingface_hub.constants.ENDPOINT", f"http://127.0.0.1:{silent.getsockname()[1]}")
        assert "Connect to the internet" in refusal("odd/net")
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    assert "HF_HUB_OFFLINE" in refusal("odd/net")


def test_without_the_extra_one_line_names_it(monkeypatch):
    monkeypatch.setattr(files, "LIBRARIES", ("no_such_library",))
    assert 'pip install ".[hub]"' in refusal("timm/resnet18.a1_in1k")
    assert not is_downloaded("timm/resnet18.a1_in1k")
