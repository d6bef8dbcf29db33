"""`incharacter eval`. A benchmark is a function in a file of its own, listed here."""

import typer

from incharacter.cli.eval.chat import chat
from incharacter.cli.eval.checker import checker
from incharacter.cli.eval.guard import guard, safety
from incharacter.cli.eval.nli import nli
from incharacter.cli.eval.ranking import consistency, ranking
from incharacter.cli.eval.reasoning import coherence, fallback, mutual

app = typer.Typer(no_args_is_help=True, help="Run a benchmark.")
for command in (
    *(ranking, consistency, nli, checker, chat),
    *(mutual, coherence, fallback, guard, safety),
):
    app.command()(command)
