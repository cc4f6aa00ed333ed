"""Each fault gives a clear message, loses nothing that was finished, and is gone on the next run."""

import errno
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
import torch

from core import DoubtscopeError, load_model, wrap
from core.backbones.lenet import stacked as lenet
from core.runtime.errors import explained, is_out_of_memory
from core.runtime.folders import ROOT, staged
from core.runtime.launch import is_loopback

STUDY = "study", "--out", "audit", "--images", 20, "--shifts", "box"


def fail_writes(patch, number, when):
    write = Path.write_bytes

    def failing(path, content):
        if when(path):
            write(path, content[:10])
            raise OSError(number, os.strerror(number), str(path))
        return write(path, content)

    patch.setattr(Path, "write_bytes", failing)


def test_a_full_disk_during_a_study(run, tmp_path):
    with pytest.MonkeyPatch.context() as patch:
        fail_writes(patch, errno.ENOSPC, lambda path: "box_19" in path.name)
        status, _, err = run(*STUDY)
    assert (status, "No space left on device" in err, ".unfinished" in err) == (2, True, False)
    done = {path: path.stat().st_mtime_ns for path in (tmp_path / "audit/conditions").iterdir()}
    assert len(done) == 16
    assert run(*STUDY)[0] == 0
    assert done == {path: path.stat().st_mtime_ns for path in done}


def test_a_trained_model_outlives_a_full_disk(run, own_folders, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(own_folders))
    fail_writes(monkeypatch, errno.ENOSPC, lambda path: own_folders / "home" in path.parents)
    status, _, err = run("train", "--data", "mnist-sample", "--method", "point", "--epochs", 1)
    assert (status, list((own_folders / "home/models").iterdir())) == (2, [])
    assert load_model(err.split("saved as ")[1].split(" instead")[0]).members == 1


def test_a_read_only_home_stops_training_before_it_begins_and_nothing_else(run, own_folders, monkeypatch):
    def refuse(path, *arguments, **options):
        raise OSError(errno.EROFS, os.strerror(errno.EROFS), str(path))

    monkeypatch.setattr(Path, "mkdir", refuse)
    status, _, err = run("train", "--data", "mnist-sample")
    assert (status, len(err.splitlines()), "DOUBTSCOPE_HOME" in err) == (2, 1, True)
    assert run("predict", ROOT / "tests/uploads/six-photo.jpg")[0] == 0


def test_a_damaged_download_is_named_and_does_not_stop_explore(run, own_folders, photos):
    from core.analysis.yardstick import pictures

    (own_folders / "data").mkdir()
    (own_folders / "data/cifar10.npz").write_bytes(b"PK\x03\x04 cut short")
    status, _, err = run(*STUDY, "--model", "cifar10-point")
    assert (status, "doubtscope download cifar10" in err) == (2, True)
    assert len(pictures(load_model("cifar10-point"))["clean"]) == len(photos)


def test_a_file_that_windows_holds_open_is_waited_for_and_then_named(tmp_path, monkeypatch):
    replace, refusals = Path.replace, [1, 2]

    def held(scratch, path):
        if refusals and refusals.pop():
            raise PermissionError(errno.EACCES, "Access is denied", str(scratch), None, str(path))
        return replace(scratch, path)

    def write(text):
        with staged(tmp_path / "curves.csv") as scratch:
            scratch.write_text(text)

    monkeypatch.setattr(Path, "replace", held)
    write("first")
    refusals += [1] * 9
    with pytest.raises(PermissionError) as raised:
        write("second")
    assert "curves.csv. If another program has it open" in explained(raised.value)
    assert (tmp_path / "curves.csv").read_text() == "first"


def test_what_a_killed_writer_leaves_is_cleared_and_a_live_ones_is_not(tmp_path, monkeypatch):
    monkeypatch.setattr("core.runtime.folders._GRACE_SECONDS", 0)
    code = "import sys, pathlib, core.runtime.folders as f\n"
    code += "with f.staged(pathlib.Path(sys.argv[1])) as p: p.touch(); print(flush=True); input()"
    command = [sys.executable, "-c", code, tmp_path / "mnist.npz"]

    def write():
        with staged(tmp_path / "other") as scratch:
            scratch.touch()
        return sorted(path.name[:11] for path in tmp_path.iterdir())

    with subprocess.Popen(command, cwd=ROOT, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as writer:
        writer.stdout.readline()
        assert write() == [".unfinished", "other"]
        writer.kill()
    assert write() == ["other"]


@pytest.mark.parametrize("sent", [signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_server_does_not_wait_for_its_jobs_or_leave_them_running(own_folders, sent):
    import psutil

    code = """
import signal, sys, time
from core.methods.method import recipe_for
from pages.widgets.train import background_training as runs
signal.signal(signal.SIGTERM, lambda *_: sys.exit())
run = runs.start("mine", "mnist-sample", recipe_for("mnist-sample", "point", epochs=10_000))
while not run.history():
    time.sleep(0.05)
print(flush=True)
time.sleep(600)
"""
    with subprocess.Popen([sys.executable, "-c", code], cwd=ROOT, stdout=subprocess.PIPE) as server:
        server.stdout.readline()
        children = psutil.Process(server.pid).children()
        server.send_signal(sent)
        server.wait(60)
    deadline = time.monotonic() + 60
    while any(each.is_running() and each.status() != psutil.STATUS_ZOMBIE for each in children):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    assert not list((own_folders / "home/models").iterdir())


def real_failed_allocation():
    try:
        torch.empty(2**60, dtype=torch.uint8)
    except RuntimeError as error:
        return error


OUT_OF_MEMORY = {
    "cuda": torch.OutOfMemoryError(),
    "cpu": real_failed_allocation(),
    "windows": RuntimeError("DefaultCPUAllocator: not enough memory: you tried to allocate 8000000000 bytes."),
    "mps": RuntimeError("MPS backend out of memory (MPS allocated: 9.0 GB, max allowed: 9.1 GB)."),
    "numpy": MemoryError(),
}


@pytest.mark.parametrize("failure", OUT_OF_MEMORY.values(), ids=list(OUT_OF_MEMORY))
@pytest.mark.parametrize("where", ["core.measures.uncertainty.in_float64", "PIL.ImageFile.ImageFile.load"])
def test_out_of_memory_is_one_line_that_blames_no_file(run, monkeypatch, failure, where):
    def fail(*arguments):
        raise failure

    monkeypatch.setattr(where, fail)
    status, _, err = run("explain", ROOT / "tests/uploads/six-photo.jpg", "--out", "sheet.png")
    assert (status, len(err.splitlines()), "not enough memory" in err) == (2, 1, True)


def test_another_runtime_error_is_not_taken_for_out_of_memory():
    assert not is_out_of_memory(RuntimeError("mat1 and mat2 shapes cannot be multiplied"))


@pytest.mark.parametrize("failure", OUT_OF_MEMORY.values(), ids=list(OUT_OF_MEMORY))
def test_out_of_memory_is_retried_in_smaller_chunks(model, digits, monkeypatch, failure):
    expected, logits, room = model.predict(digits[:40]), lenet.logits, 3

    def check(images):
        if len(images) > room:
            raise failure
        return images

    monkeypatch.setattr(lenet, "logits", lambda images, *more: logits(check(images), *more))
    torch.testing.assert_close(model.predict(digits[:40]), expected)
    network = wrap(torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(1024, 3)), (1, 32, 32), check)
    assert network.predict(digits[:40], 2).shape == (2, 40, 3)
    room = 0
    with pytest.raises(DoubtscopeError, match="no room"):
        model.predict(digits[:40])


@pytest.mark.parametrize(
    ("address", "private"),
    [
        ("127.0.0.1", True),
        ("::1", True),
        ("localhost", True),
        (None, False),
        ("", False),
        ("0.0.0.0", False),
        ("lab.example", False),
    ],
)
def test_any_address_beyond_loopback_makes_a_classroom(address, private, monkeypatch):
    from pages.widgets.shared import classroom

    monkeypatch.setattr(classroom.st, "get_option", lambda name: address)
    assert (is_loopback(address), classroom.is_shared()) == (private, not private)
