"""A hub of the tests' own, on loopback, with tiny networks."""

import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import safetensors.torch
import torch

COMMIT = "c0ffee" + "0" * 34


class Handler(BaseHTTPRequestHandler):
    def answer(self):
        path, repositories = self.path.partition("?")[0], self.server.repositories
        self.server.asked.append(path)
        owner, network, *rest = path.removeprefix("/api/models").strip("/").split("/")
        files = repositories.get(f"{owner}/{network}")
        if files and path.startswith("/api/models/"):
            listed = [{"rfilename": each} for each in files]
            body = json.dumps({"id": f"{owner}/{network}", "sha": COMMIT, "siblings": listed}).encode()
        else:
            body = files.get(rest[2]) if files else None
        self.send_response(self.server.status or (404 if body is None else 200))
        body = body or b""
        self.send_header("Content-Length", str(len(body)))
        self.send_header("ETag", hashlib.sha256(body).hexdigest())
        self.send_header("X-Repo-Commit", COMMIT)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    do_GET = do_HEAD = answer

    def log_message(self, *arguments):
        pass


@pytest.fixture
def own_hub(tmp_path, monkeypatch):
    """The server. `repositories` hold files by name, `asked` lists the requests, and `status` spoils its answers."""
    constants = pytest.importorskip("huggingface_hub.constants")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.repositories, server.asked, server.status = {}, [], None
        url = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setattr(constants, "ENDPOINT", url)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", url + "/{repo_id}/resolve/{revision}/{filename}")
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
        for name, value in (("OFFLINE", False), ("DISABLE_IMPLICIT_TOKEN", True), ("DISABLE_TELEMETRY", True)):
            monkeypatch.setattr(constants, f"HF_HUB_{name}", value)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def tiny(own_hub):
    """Puts a tiny transformer of timm's on that hub as tiny/vit, and gives the module."""
    timm = pytest.importorskip("timm")
    with torch.random.fork_rng():
        torch.manual_seed(0)
        module = timm.create_model("test_vit", num_classes=3, img_size=32).eval()
    settings = {"input_size": [3, 32, 32], "crop_pct": 0.8, "interpolation": "bilinear", "mean": [0.4] * 3}
    config = {
        "architecture": "test_vit",
        "num_classes": 3,
        "label_names": ["cat, true cat", "crane", "crane"],
        "model_args": {"img_size": 32},
        "pretrained_cfg": settings | {"std": [0.2] * 3},
    }
    own_hub.repositories["tiny/vit"] = {
        "config.json": json.dumps(config).encode(),
        "model.safetensors": safetensors.torch.save(module.state_dict()),
        "pytorch_model.bin": b"never fetched",
    }
    return module
