"""The `incharacter` command. Commands import models inside their bodies, to keep `--help` quick."""

import io
import logging
import os
import re
import sqlite3
import sys
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Annotated, Any

import typer

from incharacter.agents.config import AgentConfig, get_option_name
from incharacter.cli import (
    audit,
    bench,
    chat,
    check,
    coherence,
    data,
    index,
    parlai,
    rank,
    serve,
    study,
    train,
    zoo,
)
from incharacter.cli.eval import app as eval_app
from incharacter.cli.output import StatusHandler, print_error
from incharacter.core.errors import InCharacterError

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
app.command()(chat.chat)
app.command()(check.check)
app.command()(rank.rank)
app.command()(coherence.coherence)
app.command()(index.index)
app.command(context_settings=parlai.CONTEXT_SETTINGS)(parlai.parlai)
app.command()(serve.serve)
app.command()(audit.audit)
app.add_typer(study.app, name="study")
app.add_typer(data.app, name="data")
app.add_typer(eval_app, name="eval")
app.add_typer(train.app, name="train")
app.add_typer(zoo.app, name="zoo")
app.command()(bench.bench)


def _print_version(requested: bool) -> None:
    if requested:
        print(f"incharacter {version('incharacter')}")
        raise typer.Exit


@app.callback()
def _handle_global_options(
    _: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """A chatbot that does not contradict itself."""


def _replace_parameter_names(message: str, arguments: Sequence[str]) -> str:
    """Replace each `parameter` in `message` with its option in the command that `arguments` run."""
    command: Any = typer.main.get_command(app)
    for argument in arguments:
        command = getattr(command, "commands", {}).get(argument, command)
    options = {name: get_option_name(name) for name in AgentConfig.model_fields}
    options |= {parameter.name: parameter.opts[0] for parameter in command.params}
    return re.sub(r"`(\w+)`", lambda match: options.get(match[1], match[0]), message)


def main(arguments: list[str] | None = None) -> None:
    """Run the command in `arguments` (by default `sys.argv`), and exit.

    Typer itself exits quietly on Ctrl-C and on a closed pipe.
    """
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # Line-buffered, so that a closed pipe raises in the command and not at shutdown.
            stream.reconfigure(encoding="utf-8", errors="backslashreplace", line_buffering=True)
    sys.stdin = sys.stdin or Path(os.devnull).open()  # noqa: SIM115 - None when it was closed
    if isinstance(sys.stdin, io.TextIOWrapper):
        sys.stdin.reconfigure(encoding="utf-8", errors=sys.stdin.errors)
    logger = logging.getLogger("incharacter")
    logger.handlers, logger.propagate = [StatusHandler()], False
    logger.setLevel(logging.INFO)
    arguments = sys.argv[1:] if arguments is None else arguments
    try:
        app(arguments, prog_name="incharacter")
    except InCharacterError as error:
        print_error(InCharacterError(_replace_parameter_names(str(error), arguments)))
        sys.exit(2)
    except OSError as error:
        print_error(error)
        sys.exit(2)
    except MemoryError:
        print_error(InCharacterError("out of memory. Free some, or split the input."))
        sys.exit(2)
    except sqlite3.OperationalError as error:
        print_error(InCharacterError(f"can't write to disk: {error}. Check the free space."))
        sys.exit(2)
