"""Write a study's data as files for other programs."""

import json
from collections.abc import Iterator
from pathlib import Path

from incharacter.conversations.chat_records import SAVED_FORMAT
from incharacter.core.dialogue import get_last_message
from incharacter.core.messages import format_messages
from incharacter.io.output import write_atomically, write_csv
from incharacter.io.overwrite import Output, Recognizer
from incharacter.io.records import Row
from incharacter.nli.checker import iter_reply_cases
from incharacter.study.export_origin import is_earlier_chat_file, is_earlier_table
from incharacter.study.results import Results

_RATER_COLUMNS = ("rater", "platform", "finished", "excluded")
_ID_COLUMNS = ("worker", "assignment", "code")
_RATING_COLUMNS = ("rater", "platform", "excluded", "chat", "system", "persona_score")
_REPLY_COLUMNS = ("turn", "message", "reply", "consistent", "contradicts")
_MUTABLE_COLUMNS = ("finished", "excluded", "assignment", "code")
_FILE_NAMES = ("raters.csv", "ratings.csv", "chats.jsonl")


def list_export_outputs(results: Results, output_directory: Path) -> list[Output]:
    """Return the outputs of `export_results`. Each recognizes only the study of `results`."""
    recognizers: list[Recognizer] = [
        lambda path: is_earlier_table(
            path,
            (*_RATER_COLUMNS, *_ID_COLUMNS),
            _iter_rater_rows(results, _ID_COLUMNS),
            _MUTABLE_COLUMNS,
        ),
        lambda path: is_earlier_table(
            path, (*_RATING_COLUMNS, *_REPLY_COLUMNS), _iter_rating_rows(results), _MUTABLE_COLUMNS
        ),
        lambda path: is_earlier_chat_file(path, _iter_chat_rows(results)),
    ]
    return [Output(output_directory, is_directory=True)] + [
        Output(output_directory / name, is_own, refusal="holds data that is not from this study")
        for name, is_own in zip(_FILE_NAMES, recognizers, strict=True)
    ]


def export_results(
    results: Results, output_directory: Path, include_worker_ids: bool
) -> list[Path]:
    """Write `results` to `output_directory` as CSV and JSON Lines, and return the file paths.

    Worker ids, assignment ids and completion codes can identify a person, so they are written only
    with `include_worker_ids`, and then only the owner may read the files.
    """
    raters_path, ratings_path, chats_path = (output_directory / name for name in _FILE_NAMES)
    id_columns = _ID_COLUMNS if include_worker_ids else ()
    for path, header, rows in (
        (raters_path, [*_RATER_COLUMNS, *id_columns], _iter_rater_rows(results, id_columns)),
        (ratings_path, [*_RATING_COLUMNS, *_REPLY_COLUMNS], _iter_rating_rows(results)),
    ):
        write_csv(path, header, rows, private=include_worker_ids)
    with (
        write_atomically(chats_path, private=include_worker_ids) as temporary_path,
        temporary_path.open("w", encoding="utf-8") as stream,
    ):
        stream.writelines(json.dumps(row) + "\n" for row in _iter_chat_rows(results))
    return [raters_path, ratings_path, chats_path]


def _iter_rater_rows(results: Results, id_columns: tuple[str, ...]) -> Iterator[list[object]]:
    for rater in results.raters:
        ids = [getattr(rater, column) for column in id_columns]
        yield [rater.name, rater.platform, int(rater.code is not None), rater.excluded, *ids]


def _iter_rating_rows(results: Results) -> Iterator[list[object]]:
    for rating in results.ratings:
        rater, cases = rating.rater, iter_reply_cases(results.chats[rating.chat][1])
        for turn, (case, mark) in enumerate(zip(cases, rating.marks, strict=True), 1):
            yield [
                *(rater.name, rater.platform, rater.excluded),
                *(rating.chat, rating.system, rating.persona_score),
                *(turn, get_last_message(case.history), case.reply, *map(int, mark)),
            ]


def _iter_chat_rows(results: Results) -> Iterator[Row]:
    included_chat_ids = (
        results.chats if results.design.transcripts else {r.chat for r in results.included_ratings}
    )
    for chat_id, (system, dialogue) in results.chats.items():
        if dialogue.turns:
            yield {
                "format": SAVED_FORMAT,
                "chat": chat_id,
                "system": system,
                "counted": chat_id in included_chat_ids,
                "persona": dialogue.persona.facts,
                "messages": format_messages(dialogue.turns),
            }
