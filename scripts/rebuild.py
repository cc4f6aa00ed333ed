"""Rebuild every file in assets/ and every figure in the manual, or only those of the named steps.

python -m scripts.rebuild --list
python -m scripts.rebuild scores screenshots
python -m scripts.rebuild references -- --processes 2     (what follows -- goes to the one named step)
python -m scripts.rebuild tracer --from ../copy           (take the file that the step's command made there)

What a step prints is also kept in build/figures/. What it writes in assets/ is recorded in assets/provenance.json.
"""

import argparse
import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from benchmarks.timing import header, row
from core.data.catalogue import is_present
from core.runtime.folders import ROOT

from .provenance import Entry, code_of, fingerprints, hash_of, read_record, this_machine, update_record
from .steps import STEPS, Step

LOGS = Path("build/figures")


def list_steps() -> None:
    header("Step", "python -m", "Takes", "Data sets", "Writes in assets/")
    for name, step in STEPS.items():
        written = dict.fromkeys(Path(file).parts[0] for file in step.writes)
        command = f"{step.command} {step.needs.upper()}".strip()
        row(name, command, step.takes, ", ".join(step.data), ", ".join(written))


def check_data(steps: Sequence[Step]) -> None:
    """Stop before the first step, and not hours later, if a data set is missing."""
    missing = sorted({name for step in steps for name in step.data if not is_present(name)})
    if missing:
        commands = "".join(f"\n  python -m core download {name}" for name in missing)
        sys.exit(f"These steps need data sets that are not on this machine. Get them with:{commands}")


def run_step(tree: Path, name: str, step: Step, arguments: Sequence[str]) -> None:
    """Run a step, and record the files that it wrote. Arguments may make it write only some of them, or none."""
    words, code, before = _words(step, arguments), code_of(tree), _written_at(tree, step)
    print(f"\n## {name}: python {shlex.join(words)}", flush=True)
    (tree / LOGS).mkdir(parents=True, exist_ok=True)
    environment = os.environ | {"PYTHONUNBUFFERED": "1", "PYTHONIOENCODING": "utf-8"}
    with (
        (tree / LOGS / f"{name}.md").open("w", buffering=1, encoding="utf-8") as log,
        subprocess.Popen(
            [sys.executable, *words], cwd=tree, env=environment, stdout=subprocess.PIPE, encoding="utf-8"
        ) as process,
    ):
        for line in process.stdout or ():
            print(line, end="", flush=True)
            log.write(line)
    if process.returncode:
        sys.exit(f"The step {name} failed. Nothing of it was recorded, and no later step was run.")
    files = [file for file, time in _written_at(tree, step).items() if time != before.get(file)]
    _record(tree, tree, step, arguments, files, code | this_machine())


def take_from(tree: Path, other: Path, step: Step, arguments: Sequence[str], machine: Entry) -> None:
    """Copy and record the files that a step's command made in another tree, with that tree's commit and models."""
    known = {file: entry["sha256"] for file, entry in read_record(tree).items()}
    files = [file for file in _written_at(other, step) if hash_of(other / "assets" / file) != known.get(file)]
    if not files:
        sys.exit(f"{other / 'assets'} holds no file of this step that differs from the recorded one.")
    if not other.samefile(tree):
        for file in files:
            (tree / "assets" / file).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(other / "assets" / file, tree / "assets" / file)
    _record(tree, other, step, arguments, files, code_of(other) | machine)


def _words(step: Step, arguments: Sequence[str]) -> list[str]:
    return ["-m", *step.command.split(), *arguments]


def _written_at(tree: Path, step: Step) -> dict[str, int]:
    """When each of the step's files was last written, for those that exist."""
    paths = {file: tree / "assets" / file for file in step.writes}
    return {file: path.stat().st_mtime_ns for file, path in paths.items() if path.exists()}


def _record(tree: Path, source: Path, step: Step, arguments: Sequence[str], files: Sequence[str], facts: Entry) -> None:
    """`source` is the tree in which the step ran, and `facts` describe that tree's code and the machine."""
    entries = {
        file: {
            "command": f"python {shlex.join(_words(step, arguments))}",
            **facts,
            "models": fingerprints(source, step.writes[file]),
            "sha256": hash_of(tree / "assets" / file),
        }
        for file in files
    }
    if entries:
        update_record(tree, entries)
        print(f"Recorded in assets/provenance.json: {', '.join(entries)}")


def choose(names: Sequence[str], passed: Sequence[str], folders: Mapping[str, Sequence[Path]]) -> dict[str, list[str]]:
    """The steps to run, in the table's order, with their arguments. One that lacks its folders is skipped."""
    chosen = {}
    for name, step in STEPS.items():
        if names and name not in names:
            continue
        arguments = [*(str(folder.resolve()) for folder in folders.get(step.needs, ())), *passed]
        if step.needs and not arguments:
            print(f"Skipping {name}: it needs --{step.needs} FOLDER.")
        else:
            chosen[name] = arguments
    return chosen


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "python -m scripts.rebuild", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("steps", nargs="*", metavar="STEP", help="by default, all of them")
    add("--list", action="store_true", help="print the steps, and run nothing")
    add("--wheels", nargs=1, default=[], type=Path, metavar="FOLDER", help="for samples: see scripts/build_samples.py")
    add("--pictures", nargs="+", default=[], type=Path, metavar="FOLDER", help="real digits, for two steps")
    add("--photos", nargs=1, default=[], type=Path, metavar="FOLDER", help="see benchmarks/foreign_tasks.py")
    add("--from", dest="other", type=Path, metavar="TREE", help="run nothing, and take the step's files from TREE")
    add("--torch", metavar="VERSION", help="with --from: the version of torch that made them")
    add("--processor", metavar="NAME", help="with --from: the processor or GPU that made them")
    return parser


def main(*words: str) -> None:
    parser, end = _parser(), words.index("--") if "--" in words else len(words)
    options, passed = parser.parse_args(words[:end]), words[end + 1 :]
    if unknown := [name for name in options.steps if name not in STEPS]:
        parser.error(f"There is no step {unknown[0]}. Choose from: {', '.join(STEPS)}.")
    if (passed or options.other) and len(options.steps) != 1:
        parser.error("Name exactly one step with -- and with --from.")
    if absent := [folder for folder in (*options.wheels, *options.pictures, *options.photos) if not folder.is_dir()]:
        parser.error(f"{absent[0]} is not a folder.")
    if options.list:
        list_steps()
    elif options.other:
        machine = {"torch": options.torch, "processor": options.processor}
        take_from(ROOT, options.other, STEPS[options.steps[0]], passed, machine)
    else:
        chosen = choose(options.steps, passed, vars(options))
        check_data([STEPS[name] for name in chosen])
        for name, arguments in chosen.items():
            run_step(ROOT, name, STEPS[name], arguments)


if __name__ == "__main__":
    main(*sys.argv[1:])
