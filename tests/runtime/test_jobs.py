import subprocess
import sys

from core.runtime.folders import ROOT

PROGRAM = """
import atexit, multiprocessing, time
from pathlib import Path
from core.runtime import jobs

def start_a_process(check):
    (child := multiprocessing.get_context("spawn").Process(target=int)).start()
    child.join()
    return child.exitcode

def forever(check):
    Path("running").touch()
    time.sleep(600)

if __name__ == "__main__":
    # A busy machine can pause the program between any two of its exit hooks.
    register = atexit.register
    atexit.register = lambda hook: register(lambda: (hook(), time.sleep(0.5)))
    assert jobs.submit(None, start_a_process).future.result(60) == 0
    for _ in range(3):
        jobs.submit(None, forever)
    while not Path("running").exists():
        time.sleep(0.02)
"""


def test_a_program_that_ends_starts_none_of_its_waiting_jobs(tmp_path, monkeypatch):
    (tmp_path / "program.py").write_text(PROGRAM)
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    assert subprocess.run([sys.executable, "program.py"], cwd=tmp_path, timeout=30).returncode == 0
