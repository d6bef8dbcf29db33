"""`incharacter train`: train a model and write it to a directory."""

import typer

from incharacter.cli.train.consistency import calibrate, gate, nli, ranker
from incharacter.cli.train.generator import generator
from incharacter.cli.train.reasoning import coherence, reasoner

app = typer.Typer(no_args_is_help=True, help="Train a model. Run a command again to resume it.")
for command in (ranker, generator, nli, gate, calibrate, reasoner, coherence):
    app.command()(command)
