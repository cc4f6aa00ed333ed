import os
import subprocess
import sys

import pytest

from core import audit, quiet
from core.runtime.folders import ROOT
from core.runtime.progress import progress, stages

SMALL = {"quick": True, "images": 4, "draws": 2, "shifts": "box"}
SCRIPT = """
from core.runtime.printing import print_line, quiet
from core.runtime.progress import progress

with progress("[/b] first", 2) as advance:
    print_line("a result")
    advance(1)
with quiet(), progress("second", 2):
    print_line("more")
"""


def test_a_terminal_gets_the_bar_and_a_redirected_output_keeps_its_lines():
    pty = pytest.importorskip("pty")
    ours, theirs = pty.openpty()
    environment = os.environ | {"TERM": "xterm"}
    done = subprocess.run(
        [sys.executable, "-c", SCRIPT], cwd=ROOT, env=environment, stdout=subprocess.PIPE, stderr=theirs
    )
    screen = os.read(ours, 2**16).decode()
    os.close(ours), os.close(theirs)
    assert done.stdout == b"a result\n"
    assert "[/b] first" in screen and "50%" in screen and "second" not in screen


def test_a_log_gets_one_line_for_each_stage_and_none_for_a_bar(capsys):
    with stages((lines := []).append) as show, progress("Counting", 9) as advance:
        for label in ("Reading", "Fitting"):
            for done in (0, 0, 1, 2):
                show(label, done, 2)
                advance(done)
    assert lines == ["Reading ...", "Fitting ..."]
    assert capsys.readouterr() == ("", "")


def test_quiet_silences_all_but_a_programs_own_functions(model, tmp_path, capsys):
    with quiet():
        audit(model, out=tmp_path, **SMALL)
        audit(model, out=tmp_path, say=(lines := []).append, **SMALL)
    assert capsys.readouterr() == ("", "")
    audit(model, out=tmp_path, **SMALL)
    assert capsys.readouterr().out.splitlines() == lines != []
