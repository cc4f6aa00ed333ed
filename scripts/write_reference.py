"""Write docs/reference.md from the docstrings and the commands' help: python -m scripts.write_reference"""

import inspect
import re
from collections.abc import Callable
from typing import Any

import typer.main

import core
from core.backbones.predicting import Predicting
from core.cli import cli
from core.runtime.folders import ROOT

PAGE = ROOT / "docs/reference.md"

OPENING = """\
<!-- Written by `python -m scripts.write_reference`. Change the docstrings and the commands' help, not this page. -->

# Commands and Python

This page lists every [command](#commands) and every [public call](#python). [Installing](installing.md) says how to get
them, and the [tutorial](tutorial.md) shows them at work."""

COMMANDS = """\
## Commands

`doubtscope` alone starts the app. Results go to standard output, and all else goes to standard error. When one file is
bad, `predict` still answers for the others. [Files](files.md) describes what the commands write.

| Exit status | Meaning |
|---|---|
| 0 | The command did its work. |
| 1 | A hypothesis that `study --require` names does not hold. |
| 2 | There was a mistake, and one line names it. |
| 130 | You pressed Ctrl-C. The same command resumes a study or a download. |"""

PYTHON = """\
## Python

Import these names from `doubtscope.core`. Everything else in the package is internal and may change.

In a shape, T counts draws, N images, K classes and C channels, and H and W are an image's height and width."""


def page() -> str:
    commands = typer.main.get_group(cli).commands
    sections = [OPENING, COMMANDS, *(_command(name, each) for name, each in commands.items())]
    sections += [PYTHON, *(_call(name, each) for name, each in public_calls().items())]
    return "\n\n".join(sections) + "\n"


def public_calls() -> dict[str, Callable[..., Any]]:
    """The package's public names and a model's `predict`, in alphabetical order."""
    calls = {name: getattr(core, name) for name in core.__all__} | {"model.predict": Predicting.predict}
    return {name: calls[name] for name in sorted(calls, key=str.lower)}


def parameters(call: Callable[..., Any]) -> list[inspect.Parameter]:
    """The parameters that a caller gives. An error's class has none of its own."""
    if inspect.isclass(call):
        return []
    return [each for each in inspect.signature(call).parameters.values() if each.name != "self"]


def _command(name: str, command: Any) -> str:
    shown = [each for each in command.params if not each.hidden]
    parts = [f"### doubtscope {name}", inspect.cleandoc(command.help)]
    if shown:
        parts.append("\n".join(["| Option | Default | Meaning |", "|---|---|---|", *map(_option, shown)]))
    return "\n\n".join(parts)


def _option(option: Any) -> str:
    names = [option.name.upper()] if option.param_type_name == "argument" else [*option.opts, *option.secondary_opts]
    if option.required:
        default = "required"
    elif isinstance(option.default, bool):
        default = "on" if option.default else "off"
    else:
        default = "" if option.default is None else f"`{option.default}`"
    meaning = option.help.replace("<", "&lt;")  # Or Markdown would take my-<data> for HTML.
    return f"| {', '.join(f'`{name}`' for name in names)} | {default} | {meaning} |"


def _call(name: str, call: Callable[..., Any]) -> str:
    parts = [f"### {name}"]
    if given := parameters(call):
        parts.append(f"`{name}({_signature(given)})`")
    parts.append(re.sub(r"docs/([\w-]+\.md)", r"[\1](\1)", inspect.getdoc(call) or ""))
    return "\n\n".join(parts)


def _signature(given: list[inspect.Parameter]) -> str:
    """The names and defaults, without the annotations, which name internal types."""
    words: list[str] = []
    for each in given:
        if each.kind is each.KEYWORD_ONLY and "*" not in words:
            words.append("*")
        if each.default is each.empty:
            words.append(each.name)
        else:
            default = "…" if callable(each.default) else repr(each.default).replace("'", '"')
            words.append(f"{each.name}={default}")
    return ", ".join(words)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8", newline="\n")
