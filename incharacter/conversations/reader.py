"""Read conversations from a file in any of the formats in docs/formats.md."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path

from incharacter.conversations.chat_records import get_system_name, parse_chat_record, parse_export
from incharacter.conversations.convai2 import parse_episodes
from incharacter.conversations.conversation import Conversation
from incharacter.conversations.detection import Syntax, detect_syntax
from incharacter.conversations.errors import AmbiguousBotError, FindingsFileError, UnreadRestError
from incharacter.conversations.fields import TABLE_HEADERS, find_id, normalize_row
from incharacter.conversations.json_records import Record, iter_document_records, iter_line_records
from incharacter.conversations.parlai_logs import parse_parlai_text
from incharacter.conversations.repeats import HistoryTracker, merge_continuations
from incharacter.conversations.row_personas import apply_persona
from incharacter.conversations.speakers import BotSelector
from incharacter.conversations.turn_rows import TurnRowGrouper, is_turn_row
from incharacter.core.dialogue import Dialogue
from incharacter.core.errors import InputError
from incharacter.io.json_rows import require_object
from incharacter.io.lines import ErrorHandler, annotate_error_location, iter_lines, open_input
from incharacter.io.records import Row
from incharacter.io.tables import parse_numbered_rows

__all__ = [
    "AmbiguousBotError",
    "FindingsFileError",
    "UnreadRestError",
    "apply_persona",
    "read_conversations",
    "read_dialogues",
    "read_rows_and_conversations",
]

_FINDING_FIELDS = {"file", "conversation", "turn", "reply", "flagged", "has_persona"}


def read_conversations(
    path: Path,
    on_error: ErrorHandler | None = None,
    bot: str | None = None,
    *,
    persona_name: str = "",
    both_speakers: bool = False,
) -> Iterator[Conversation]:
    """Yield the conversations in `path`, in constant memory. The path `-` is standard input.

    Args:
        path: The log.
        on_error: Receives the error of each unreadable record, which is then skipped. That is an
            `UnreadRestError` if the rest of the file is lost, and an `AmbiguousBotError` if the
            bot is unknown. Without it, the first error is raised.
        bot: The speaker who is the bot.
        persona_name: The default persona's name, which identifies the bot if no role does.
        both_speakers: Whether the caller uses every speaker's turns, so that any can be the bot.

    Raises:
        FindingsFileError: If `path` holds the findings of an audit.
        InputError: If `path` cannot be opened.
    """
    selector = BotSelector(bot, persona_name, both_speakers)
    return read_rows_and_conversations(path, _skip_row, selector, on_error)


def read_dialogues(
    path: Path, bot: str | None = None, both_speakers: bool = False
) -> list[Dialogue]:
    """Return the whole chats in `path`, each reply once. See `read_conversations`."""
    conversations = read_conversations(path, bot=bot, both_speakers=both_speakers)
    return [conversation.dialogue for conversation in merge_continuations(conversations)]


def read_rows_and_conversations[T](
    path: Path,
    parse_row: Callable[[Row], T | None],
    selector: BotSelector,
    on_error: ErrorHandler | None = None,
) -> Iterator[T | Conversation]:
    """Yield the result of `parse_row` for each JSON object in `path`, as soon as it is read.

    The objects for which it returns None, and all other formats, give conversations.
    """
    with open_input(path) as source:
        syntax, stream = detect_syntax(path, source)
        lines = _report_unread_rest(iter_lines(path, stream, on_error), on_error)
        records: Iterable[Record] = ()
        match syntax:
            case Syntax.BINARY:
                with annotate_error_location(path, None, on_error):
                    raise UnreadRestError(
                        "this is not UTF-8 text. Unpack an archive, or save the file as UTF-8 "
                        "CSV or JSON."
                    )
            case Syntax.PARQUET:
                with annotate_error_location(path, None, on_error):
                    raise UnreadRestError(
                        "Parquet is not a log format. Save a log as CSV or JSON, or pass an "
                        "audit's findings to `audit --compare`."
                    )
            case Syntax.PARLAI_TEXT:
                yield from parse_parlai_text(path, lines, on_error)
            case Syntax.CONVAI2:
                for episode in parse_episodes(path, lines, on_error):
                    with annotate_error_location(path, episode.line, on_error):
                        yield Conversation(episode.line, "", episode.to_dialogue())
            case Syntax.TABLE:
                rows = parse_numbered_rows(path, lines, TABLE_HEADERS, on_error)
                records = (Record(line_number, row) for line_number, row in rows)
            case Syntax.JSON_LINES:
                records = iter_line_records(path, lines, on_error)
            case Syntax.JSON_ARRAY | Syntax.JSON_OBJECTS:
                records = iter_document_records(path, stream, syntax == Syntax.JSON_ARRAY)
        records = _report_unread_rest(records, on_error)
        is_table = syntax == Syntax.TABLE
        yield from _parse_records(path, records, is_table, parse_row, selector, on_error)
    with annotate_error_location(path, None, on_error):
        selector.require_bot_found()


def _parse_records[T](
    path: Path,
    records: Iterable[Record],
    is_table: bool,
    parse_row: Callable[[Row], T | None],
    selector: BotSelector,
    on_error: ErrorHandler | None,
) -> Iterator[T | Conversation]:
    with (
        closing(TurnRowGrouper(path, on_error, selector)) as grouper,
        closing(HistoryTracker()) as tracker,
    ):
        for line, value, item_number in records:
            with annotate_error_location(path, line, on_error, item_number):
                record = require_object({"messages": value} if isinstance(value, list) else value)
                if not is_table and (parsed_row := parse_row(record)) is not None:
                    yield parsed_row
                    continue
                if record.keys() >= _FINDING_FIELDS:
                    break
                report_error = partial(_report_error, path, line, item_number, on_error)
                chats = (
                    None if is_table else parse_export(record, selector, on_error and report_error)
                )
                if chats is None:
                    row = normalize_row(record)
                    if is_table or is_turn_row(row):
                        grouper.add_row(line, row)
                        continue
                    chats = [parse_chat_record(row, selector)]
                for chat in chats:
                    yield Conversation(
                        line,
                        find_id(chat.row),
                        chat.dialogue,
                        first_new_index=tracker.register_record(chat),
                        system_name=get_system_name(chat.row),
                        is_counted=chat.row.get("counted") is not False,
                    )
        else:
            yield from grouper.iter_conversations()
            return
    with annotate_error_location(path, line):
        raise FindingsFileError("this file holds the findings of an audit, and is not a log")


def _report_error(
    path: Path, line: int, item_number: int | None, on_error: ErrorHandler | None, error: InputError
) -> None:
    with annotate_error_location(path, line, on_error, item_number):
        raise error


def _report_unread_rest[T](items: Iterable[T], on_error: ErrorHandler | None) -> Iterator[T]:
    """Yield `items`. An error that ends them goes to `on_error` as an `UnreadRestError`."""
    try:
        yield from items
    except InputError as error:
        if on_error is None:
            raise
        on_error(UnreadRestError(str(error)))


def _skip_row(_row: Row) -> Conversation | None:
    return None
