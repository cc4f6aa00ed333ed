"""The `doubtscope` command. Each command imports what it needs, so that `--help` answers at once."""

import io
import sys

import typer

from ..runtime.errors import explained, is_for_the_user
from . import compare, evaluate, guard, images, manage, study
from .app import start_app
from .console import fail, note

INTERRUPTED = 130  # The exit status after Ctrl-C.

cli = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
cli.command("app")(start_app)
for command in (
    images.predict,
    images.explain,
    study.study,
    compare.compare,
    evaluate.evaluate,
    evaluate.write_images,
    evaluate.read_answers,
    guard.guard,
    guard.export,
    manage.train,
    manage.models,
    manage.download,
):
    cli.command()(command)


@cli.callback(invoke_without_command=True)
def default(context: typer.Context) -> None:
    """Can I trust this classifier's uncertainty? Without a command, start the app."""
    if context.invoked_subcommand is None:
        start_app()


def main(arguments: list[str] | None = None) -> None:
    """Run a command. A user's mistake ends in one line and exit status 2."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # Redirected on Windows it is cp1252, which lacks most letters.
            stream.reconfigure(errors="backslashreplace")
    try:
        status = cli(arguments, prog_name="doubtscope", standalone_mode=False)
    except typer.TyperException as error:
        fail(error.format_message())
        status = 2
    except Exception as error:
        if not is_for_the_user(error):
            raise
        fail(explained(error))
        status = 2
    if status == INTERRUPTED:
        note("Stopped. The same command resumes a study or a download.")
    sys.exit(status or 0)
