"""Real schedulers and worker processes, on loopback."""

import ipaddress
import os
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager

import psutil
import pytest
import torch

from benchmarks.browser import free_port, serving
from core import DoubtscopeError, audit
from core.runtime.folders import ROOT

SETTINGS = {"images": 40, "draws": 4, "shifts": ["gaussian", "blend"], "say": str}


def same(first, second):
    assert first.plan.id == second.plan.id
    for condition in first.plan.conditions:
        torch.testing.assert_close(first.record(condition), second.record(condition), atol=1e-6, rtol=1e-4)


def on_progress(act):
    @contextmanager
    def bar(label, total):
        yield act if label == "Conditions" else float

    return bar


def test_a_killed_worker_changes_no_number(project, tmp_path):
    port, dask = free_port(), [sys.executable, "-m", "dask"]
    loopback = ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard"]
    model, address, killed = f"{project}/my_net.py:build", f"tcp://127.0.0.1:{port}", []
    with ExitStack() as stack:
        stack.enter_context(serving([*dask, "scheduler", "--port", str(port), *loopback], port, ROOT))
        command = [*dask, "worker", address, "--no-nanny", "--nthreads", "1", *loopback]
        workers = [stack.enter_context(subprocess.Popen(command, cwd=ROOT)) for _ in range(2)]
        for worker in workers:
            stack.callback(worker.kill)
        from distributed import Client

        with Client(address, set_as_default=False) as client:
            client.wait_for_workers(2, 60)

        def kill(done):
            if done == 12:
                workers[0].kill()
                killed.append(done)

        spread = audit(
            model, project / "val", tmp_path / "spread", scheduler=address, bar=on_progress(kill), **SETTINGS
        )
    assert killed
    same(spread, audit(model, project / "val", tmp_path / "alone", **SETTINGS))


def test_a_local_cluster_listens_on_loopback_only(tmp_path):
    addresses = set()

    def look(done):
        if done == 3:
            for process in [psutil.Process(), *psutil.Process().children(recursive=True)]:
                addresses.update(each.laddr for each in process.net_connections() if each.status == psutil.CONN_LISTEN)

    spread = audit("mnist-thesis", out=tmp_path / "spread", workers=2, bar=on_progress(look), **SETTINGS)
    assert len(addresses) >= 3
    assert all(ipaddress.ip_address(address.ip).is_loopback for address in addresses)
    same(spread, audit("mnist-thesis", out=tmp_path / "alone", **SETTINGS))


def test_a_scheduler_that_is_not_there_gets_a_message(tmp_path, monkeypatch):
    monkeypatch.setattr("core.study.cluster.CONNECT_SECONDS", 0.3)
    with pytest.raises(DoubtscopeError, match="No Dask scheduler"):
        audit("mnist-thesis", out=tmp_path, scheduler=f"127.0.0.1:{free_port()}", **SETTINGS)


def test_workers_in_a_script_without_a_main_guard_give_one_error(tmp_path):
    script = tmp_path / "script.py"
    script.write_text("from core import audit\naudit('mnist-point', quick=True, images=10, workers=1)\n")
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    err = subprocess.run([sys.executable, script], cwd=tmp_path, env=environment, capture_output=True, text=True).stderr
    assert err.count("Traceback") == 1
    assert 'call audit under `if __name__ == "__main__":`' in err.splitlines()[-1]


@pytest.mark.parametrize("moment", ["starting", "running"])
def test_ctrl_c_with_workers_gives_one_line(tmp_path, moment):
    # A shell's background jobs ignore Ctrl-C, and the tests may be one.
    code = "import signal, core.cli; signal.signal(signal.SIGINT, signal.default_int_handler); core.cli.main()"
    command = [sys.executable, "-c", code, "study", "--out", tmp_path, "--workers", "1"]
    with subprocess.Popen(command, cwd=ROOT, stderr=subprocess.PIPE, text=True, start_new_session=True) as study:
        reached = {
            "starting": lambda: len(psutil.Process(study.pid).children()) > 1,
            "running": lambda: list(tmp_path.glob("conditions/*.safetensors")),
        }[moment]
        while study.poll() is None and not reached():
            time.sleep(0.05)
        os.killpg(study.pid, signal.SIGINT)  # As a terminal does.
        said = study.communicate(timeout=120)[1].splitlines()
    lines = [line for line in said if "will take" not in line and "download omniglot" not in line]
    assert (study.returncode, lines) == (130, ["Stopped. The same command resumes a study or a download."])
