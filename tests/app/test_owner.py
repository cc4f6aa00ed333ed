"""Who gets the owner's app. The servers are real and listen on loopback; only the headers name other hosts."""

import json
import socket
from urllib.parse import urlsplit

import pytest
import torch
from streamlit.proto.BackMsg_pb2 import BackMsg
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg
from streamlit.testing.v1 import AppTest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from benchmarks.browser import doubtscope_app as app
from benchmarks.browser import streamlit
from core.runtime.folders import ROOT
from core.runtime.headers import is_from_this_machine
from core.runtime.launch import VARIABLE, Launch
from pages.widgets.shared import classroom, models
from pages.widgets.shared.serve import admitting_proxies
from pages.widgets.shared.worker import compute
from pages.widgets.train import form as train_form

DIRECT = {"Host": "localhost:8501", "Origin": "http://localhost:8501"}
PROXIED = {"X-Forwarded-For": "192.0.2.7"}


def page(url, host, more=None, name="train", query="", origin=None):
    """All that a visitor is sent for one page, as text."""
    link = socket.create_connection(("127.0.0.1", urlsplit(url).port))
    options = {"origin": origin or f"http://{host}", "additional_headers": more, "subprotocols": ["streamlit"]}
    with link, connect(f"ws://{host}/_stcore/stream", sock=link, proxy=None, max_size=None, **options) as visitor:
        message, sent = BackMsg(), []
        message.rerun_script.page_name, message.rerun_script.query_string = name, query
        visitor.send(message.SerializeToString())
        while True:
            sent.append(answer := ForwardMsg.FromString(visitor.recv(120, decode=False)))
            if answer.HasField("script_finished") and answer.script_finished != answer.FINISHED_EARLY_FOR_RERUN:
                assert not any(each.delta.new_element.HasField("exception") for each in sent)
                return "".join(map(str, sent))


def is_owner(*arguments, **options):
    return "Training is off" not in page(*arguments, **options)


@pytest.mark.parametrize("host", ["localhost:8501", "127.0.0.1:9000", "[::1]:8501", "LOCALHOST"])
def test_a_browser_on_loopback_is_the_owner_at_any_port(host):
    assert is_from_this_machine({"Host": host, "Origin": f"http://{host}", "User-Agent": "x", "Cookie": "a=b"})


@pytest.mark.parametrize(
    "change",
    [
        {"Host": "lab.example"}, {"Host": "localhost.example"}, {"Host": "localhost@lab.example"}, {"Host": "["},
        {"Host": ""}, {"Origin": "https://lab.example"}, {"Origin": "null"}, {"Origin": ""},
        *({name: "127.0.0.1"} for name in [
            "Forwarded", "Via", "X-Forwarded-For", "x-forwarded-host", "X-Forwarded-Proto", "X-Real-IP",
            "CF-Connecting-IP", "True-Client-IP", "Fly-Client-IP", "X-Original-Host", "Tailscale-User-Login",
        ]),
    ],
    ids=str,
)  # fmt: skip
def test_any_other_host_origin_or_a_forwarding_header_is_not(change):
    assert not is_from_this_machine(DIRECT | change)


def test_a_thread_without_a_visitor_is_never_the_owner(monkeypatch):
    monkeypatch.setattr(classroom, "is_shared", lambda: False)
    assert compute(classroom.is_classroom)


def test_streamlit_run_gives_everybody_but_the_owner_a_classroom():
    with streamlit(ROOT / "app.py") as url:
        assert is_owner(url, "localhost:9000")  # An SSH tunnel.
        assert not is_owner(url, "lab.example", PROXIED)
        assert not is_owner(url, "localhost:8501", PROXIED)
        assert not is_owner(url, "lab.example")
        assert is_owner(url, "127.0.0.1:8501")


def test_the_command_refuses_other_names_and_keeps_its_data_from_a_proxy(project):
    private = "my_net"
    with app("--model", f"{project}/my_net.py:named", "--data", str(project / "val")) as url:
        with pytest.raises(InvalidStatus):
            page(url, "lab.example")
        with pytest.raises(InvalidStatus):
            page(url, "lab.example", PROXIED, origin="http://other.example")
        assert not is_owner(url, "lab.example", PROXIED)
        assert not is_owner(url, "127.0.0.1:8501", {"X-Forwarded-Host": "lab.example"}, origin="https://lab.example")
        # The owner comes first, and fills every cache.
        assert private in page(url, "localhost:8501", name="")
        guest = page(url, "localhost:8501", PROXIED, name="", query="data=own&image=3")
        assert (private in guest, "data cannot be used here" in guest) == (False, True)
        assert private in page(url, "localhost:8501", name="")


@pytest.mark.parametrize(("headers", "arrives"), [([], 60), ([(b"x-forwarded-for", b"192.0.2.7")], 51)])
def test_only_the_owner_may_upload_more_than_a_classroom(headers, arrives):
    megabytes, body = [], bytes(2**20)

    async def receive():
        return {"type": "http.request", "body": body}

    async def server(scope, receive, send):
        while len(megabytes) < 60 and (await receive())["type"] == "http.request":
            megabytes.append(1)

    with pytest.raises(StopIteration):  # Nothing in it waits, so it needs no event loop.
        admitting_proxies(server)({"type": "http", "headers": headers}, receive, None).send(None)
    assert len(megabytes) == arrives
    assert "STREAMLIT_SERVER_MAX_UPLOAD_SIZE" not in Launch(classroom=True).environment()


# Records and blocks, before it leaves the process, every look-up and connection that is not of loopback. It also keeps
# a server that was asked for every interface on loopback.
GUARD = """
import socket, sys

def guard(event, arguments):
    if event in ("socket.connect", "socket.sendto", "socket.getaddrinfo", "socket.gethostbyname"):
        target = arguments[1] if event in ("socket.connect", "socket.sendto") else arguments[:1]
        if isinstance(target, tuple) and target[0] not in ("127.0.0.1", "::1", "localhost", None):
            with open(LOG, "a") as file:
                print(target[0], file=file)
            raise OSError("blocked")

def bind(self, address, bind=socket.socket.bind):
    bind(self, ({"0.0.0.0": "127.0.0.1", "": "127.0.0.1", "::": "::1"}.get(address[0], address[0]), *address[1:]))

sys.addaudithook(guard)
socket.socket.bind = bind
open(LOG, "w").close()
"""


def test_the_classroom_command_serves_any_name_and_makes_no_outside_request(tmp_path, monkeypatch):
    log = tmp_path / "attempts"
    (tmp_path / "sitecustomize.py").write_text(f"LOG = {str(log)!r}\n{GUARD}")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setenv("no_proxy", "*")  # Or a proxy on loopback could carry a request out.
    with app("--host", "0.0.0.0") as url:
        assert not is_owner(url, "192.0.2.7:8501")
        assert not is_owner(url, "localhost:8501")
        with pytest.raises(InvalidStatus):
            page(url, "lab.example", origin="http://other.example")
    assert log.read_text() == ""


@pytest.mark.parametrize(("device", "told", "visible"), [("cpu", "cpu", "4,7"), ("cuda:1", "cuda", "7")])
def test_the_command_tells_the_server_its_device(run, monkeypatch, device, told, visible):
    environment = {}
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,7")
    monkeypatch.setattr("core.runtime.devices.pick_device", torch.device)
    monkeypatch.setattr("os.execve", lambda program, command, given: environment.update(given))
    assert run("app", "--device", device)[0] == 0
    assert (json.loads(environment[VARIABLE])["device"], environment["CUDA_VISIBLE_DEVICES"]) == (told, visible)


def test_pages_and_training_use_the_device_that_the_command_named(own_folders, monkeypatch):
    used, launch = [], Launch(device="mps")
    for module in (models, train_form):
        monkeypatch.setattr(module, "LAUNCH", launch)
    monkeypatch.setattr(models, "load_model", lambda path, device, backbone: used.append(device))
    monkeypatch.setattr(
        "pages.widgets.train.background_training.start", lambda *arguments, device, **options: used.append(device)
    )
    models._model.__wrapped__(ROOT / "models/mnist-point.safetensors", 0)
    form = AppTest.from_file(ROOT / "pages/train.py", default_timeout=60)
    form.query_params["train_tab"] = "A LeNet"
    form.run()
    next(button for button in form.button if button.label == "Train").click().run()
    assert used == ["mps", "mps"]
