"""The manual, followed as a reader would: each page's examples run in order, in one folder."""

import ast
import json
import re
import shlex
import shutil
import subprocess
import sys
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import pytest
import torch

from core import decompose, load_model
from core.runtime.folders import ROOT
from core.runtime.registry import Registry
from scripts import write_reference

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
TUTORIAL, CONTRIBUTING = ROOT / "docs/tutorial.md", ROOT / "docs/contributing.md"
# What makes a command quick, unless the page has given it the first of these options or --quick.
SMALLER = {
    "study": "--images 100 --shifts gaussian,poisson,box --sampling fixed",
    "train": "--epochs 1 --data mnist-sample",
}
# These need the network, or would rewrite the repository. The targets and modules that they name are checked below.
NOT_RUN = ("pip install ", "make ", "python -m scripts.")
NUMBER = r"\d+\.\d+"


def text_of(page):
    return page.read_text(encoding="utf-8")


def blocks(page):
    return re.findall(r"^```(\w+)\n(.*?)^```", text_of(page), re.DOTALL | re.MULTILINE)


def file_named_by(code):
    """A block that starts with a comment such as `# core/scores/ink.py` is that file, and is not run by itself."""
    found = re.match(r"# (core/\S+\.py)\n", code)
    return found and Path(found[1])


@pytest.fixture
def follow(run, own_folders, monkeypatch, capsys):
    """Runs a page's blocks, and gives the names that its Python made."""
    monkeypatch.setattr("os.execve", lambda *arguments: sys.exit(0))  # The browser tests start real servers.

    def shell(line):
        program, *words = shlex.split(line.replace("python -m core", "doubtscope"), comments=True)
        if program == "python":
            assert subprocess.run([sys.executable, *words]).returncode == 0
            return
        assert program == "doubtscope", f"No test runs: {line}"
        smaller = SMALLER.get(words[0], "").split()
        is_small = not smaller or smaller[0] in words or "--quick" in words
        status, _, err = run(*words, *([] if is_small else smaller))
        assert status == 0, (line, err)

    def follow(page):
        names, printed = {}, ""
        for language, code in blocks(page):
            if language == "sh":
                for line in code.splitlines():
                    if not line.startswith(NOT_RUN):
                        shell(line)
            elif language == "text":  # What the block before it prints. Another processor may round the other way.
                assert re.sub(NUMBER, "", printed) == re.sub(NUMBER, "", code)
                got, shown = ([*map(float, re.findall(NUMBER, each))] for each in (printed, code))
                assert got == pytest.approx(shown, abs=0.011)
            elif language == "py":  # It needs a cluster.
                ast.parse(code)
            else:
                assert language == "python"
                if not file_named_by(code):
                    exec(code.replace("doubtscope.core", "core"), names)
                    printed = capsys.readouterr().out
        return names

    with torch.random.fork_rng():
        yield follow


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if blocks(page) and page not in (TUTORIAL, CONTRIBUTING)],
    ids=lambda page: page.name,
)
def test_a_pages_examples_run(page, follow, project, tmp_path, monkeypatch):
    shutil.copytree(project, tmp_path / "photos")
    shutil.copy(project / "my_net.py", tmp_path)
    shutil.copy(ROOT / "tests/uploads/six-photo.jpg", tmp_path / "seven.jpg")
    monkeypatch.syspath_prepend(tmp_path)
    follow(page)
    for folder in re.findall(r"^doubtscope study .*--out (\S+)", text_of(page), re.MULTILINE):
        assert (tmp_path / folder / "report.html").is_file()


def test_the_tutorial_works_in_an_empty_folder(follow, tmp_path):
    names = follow(TUTORIAL)
    for file in ("sheet.png", "first-study/report.html", "my-audit/report.html"):
        assert (tmp_path / file).is_file()
    model, check, (digits, labels), letters = (names[name] for name in ("model", "check", "unseen", "letters"))
    answers = check(digits)
    assert (answers.label != labels)[answers.accepted].float().mean() <= check.promise.risk
    assert 0.1 < check(letters.images).accepted.float().mean() < answers.accepted.float().mean()

    # The file's other fields serve a program that applies the study's threshold by itself.
    threshold = json.loads((tmp_path / "my-audit/threshold.json").read_text())

    def refused(images):
        probs = model.predict(images, threshold["draws"], threshold["sampling"], threshold["seed"])
        scores = {"softmax": 1 - probs.mean(0).amax(1), **decompose(probs, threshold["measure"])._asdict()}
        return float((scores[threshold["score"]] > threshold["refuse_above"]).float().mean())

    assert refused(digits) < 0.25
    assert refused(digits) < refused(letters.images) < 0.9


@pytest.fixture
def contributions(tmp_path, monkeypatch):
    """The contributor's files, found as if they lay in core/, and each one's line in its registry."""
    entries = re.findall(r'`"([\w-]+)": "(\w+:\w+)",` to `(\w+)`', text_of(CONTRIBUTING))
    files = {file_named_by(code): code for _, code in blocks(CONTRIBUTING) if file_named_by(code)}
    assert len(files) == 5
    for (name, entry, registry), (file, code) in zip(entries, files.items(), strict=True):
        (tmp_path / file).parent.mkdir(parents=True)
        (tmp_path / file).write_text(code, encoding="utf-8")
        package = import_module(".".join(file.parent.parts))
        assert isinstance(getattr(package, registry), Registry)
        monkeypatch.setattr(package, "__path__", [*package.__path__, str(tmp_path / file.parent)])
        monkeypatch.setitem(getattr(package, registry), name, entry)


def test_the_contributors_examples_work(contributions, follow, tmp_path, digits):
    shutil.copytree(ROOT / "tests/uploads", tmp_path / "tests/uploads")
    follow(CONTRIBUTING)
    assert (tmp_path / "times-input.png").is_file()
    assert ",top,dim," in (tmp_path / "extended/curves.csv").read_text()
    assert '"ink"' in (tmp_path / "extended/threshold.json").read_text()

    # The example's two ways of drawing must describe one posterior.
    model = load_model("my-mnist-sample-noisy-head", "cpu")
    fixed, random = (model.predict(digits[:20], 1000, sampling) for sampling in ("fixed", "random"))
    assert fixed.std(0).max() > 0.1
    torch.testing.assert_close(fixed.mean(0), random.mean(0), atol=0.08, rtol=0)


def test_the_reference_is_up_to_date():
    assert text_of(write_reference.PAGE) == write_reference.page(), "Run python -m scripts.write_reference"


@pytest.mark.parametrize("name", write_reference.public_calls())
def test_a_public_calls_docstring_explains_every_parameter(name):
    call = write_reference.public_calls()[name]
    assert [each.name for each in write_reference.parameters(call) if f"`{each.name}`" not in call.__doc__] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    for file, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", text_of(page)):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", text_of(target), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_paths_modules_and_targets_that_a_page_names_exist(page):
    text = text_of(page)
    for path in re.findall(r"`((?:core|pages|tests|scripts|benchmarks|assets)/[\w./-]*)`", text):
        assert (ROOT / path).exists(), path
    for module in re.findall(r"python -m ([\w.]*\w)", text):
        assert find_spec(module), module
    for target in re.findall(r"(?:^|`)make (\w+)", text, re.MULTILINE):
        assert f"\n{target}:" in text_of(ROOT / "Makefile"), target
