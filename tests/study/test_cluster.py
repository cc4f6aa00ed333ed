"""Real schedulers and worker processes, on loopback."""

import ipaddress
import subprocess
import sys
from contextlib import ExitStack, contextmanager

import psutil
import pytest
import torch

from benchmarks.browser import free_port, serving
from core import DoubtscopeError, audit
from core.folders import ROOT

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
