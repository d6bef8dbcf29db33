"""`incharacter index`: build a reply bank from the user's own dialogues."""

import os
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise
from pathlib import Path
from typing import Annotated

import typer

from incharacter.cli import options
from incharacter.cli.destinations import require_outputs
from incharacter.cli.output import escape_for_terminal, print_status
from incharacter.conversations.reader import read_dialogues
from incharacter.core.dialogue import Dialogue
from incharacter.core.errors import InputError
from incharacter.core.text import strip_think_block
from incharacter.core.validation import require_text
from incharacter.io.lines import annotate_error_location
from incharacter.retrieval.bank import (
    BANK_FILES,
    Exchange,
    list_bank_outputs,
    load_exchanges,
    matches_stored_exchanges,
    save_exchanges,
)
from incharacter.zoo.registry import resolve_model


def index(
    files: Annotated[
        list[Path],
        typer.Argument(metavar="FILE...", help="Dialogues, in any format that `audit` reads."),
    ],
    output_directory: Annotated[
        Path, typer.Option("--out", metavar="DIRECTORY", help="The bank's output directory.")
    ],
    both_speakers: Annotated[
        bool,
        typer.Option("--both-speakers", help="Take the user's turns as replies too."),
    ] = False,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace the bank that is in DIRECTORY.")
    ] = False,
    add: Annotated[
        bool, typer.Option("--add", help="Add to the bank in DIRECTORY. Encodes only new text.")
    ] = False,
    bot: options.Bot = None,
    ranker: options.Ranker = options.RANKER,
) -> None:
    """Build a reply bank for `chat --bank` from your own dialogues."""
    if add and overwrite:
        raise InputError("--add keeps the bank and --overwrite replaces it. Give one of them.")
    spec = resolve_model(ranker, "ranker")
    require_outputs(list_bank_outputs(output_directory), overwrite)
    new_exchanges = [
        exchange for path in files for exchange in _read_exchanges(path, bot, both_speakers)
    ]
    existing = [] if overwrite else _load_existing_exchanges(output_directory, new_exchanges, add)
    exchanges = existing + new_exchanges
    distinct = list(dict.fromkeys(exchanges))
    save_exchanges(distinct, output_directory)
    print(
        f"Saved {len(distinct):,} exchange{'s' * (len(distinct) != 1)} "
        f"in {escape_for_terminal(str(output_directory))} "
        f"(duplicates dropped: {len(exchanges) - len(distinct):,})."
    )

    from incharacter.inference.encoder import Encoder
    from incharacter.retrieval.index import BankIndex
    from incharacter.retrieval.similarity_index import SimilarityIndex

    BankIndex.load(distinct, Encoder.load(spec), len(existing))
    SimilarityIndex.load(distinct, len(existing))
    print_status("Ready. Give that directory to: incharacter chat --bank")


def _load_existing_exchanges(
    directory: Path, new_exchanges: Sequence[Exchange], add: bool
) -> list[Exchange]:
    """Return the exchanges in `directory` to retain. Raises InputError for a bank without `add`.

    A bank identical to `new_exchanges` is no error, so that an interrupted run can be repeated.
    """
    existing_files = [name for name in BANK_FILES if os.path.lexists(directory / name)]
    if not existing_files or matches_stored_exchanges(directory, dict.fromkeys(new_exchanges)):
        return []
    if not add:
        raise InputError(
            f"{directory} already contains {' and '.join(existing_files)}. "
            "Choose another directory, or give --add or --overwrite."
        )
    return load_exchanges(directory)


def _read_exchanges(path: Path, bot: str | None, both_speakers: bool) -> list[Exchange]:
    exchanges: list[Exchange] = []
    for dialogue in read_dialogues(path, bot, both_speakers):
        with annotate_error_location(path):
            exchanges += _iter_exchanges(dialogue, both_speakers or not dialogue.named_roles)
    if not exchanges:
        with annotate_error_location(path):
            raise InputError("found no exchange. A bank needs messages with the replies to them.")
    return exchanges


def _iter_exchanges(dialogue: Dialogue, both_speakers: bool) -> Iterator[Exchange]:
    """Yield each turn paired with the previous one. A speaker's consecutive turns are merged."""
    turns = [
        (
            speaker,
            require_text(
                " ".join(strip_think_block(turn.text).strip() for turn in run).strip(), "a turn"
            ),
        )
        for speaker, run in groupby(dialogue.turns, lambda turn: turn.speaker)
    ]
    for (_, message), (speaker, reply) in pairwise(turns):
        if message and reply and (both_speakers or speaker == "bot"):
            yield Exchange(message, reply)
