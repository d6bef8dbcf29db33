"""Replies with human ratings: GRADE's file (Huang et al. 2020), or a user-supplied file."""

import math
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

from incharacter.core.dialogue import Continuation
from incharacter.core.errors import InputError
from incharacter.core.messages import parse_continuation
from incharacter.io.json_rows import read_json_rows
from incharacter.io.records import Row, get_field, normalize_field_name
from incharacter.io.tables import is_table, read_table_rows

_HISTORY_FIELDS, _REPLY_FIELDS = ("history", "context", "message"), ("reply", "response")
_RATING_FIELDS = ("rating", "ratings", "human_scores", "score")


@dataclass(frozen=True)
class RatedReply:
    """A reply in its context, with its human rating and its source corpus."""

    exchange: Continuation
    rating: float
    """The mean, if the reply has several ratings."""
    corpus: str


def read_ratings(path: Path) -> list[RatedReply]:
    """Read the rated replies in `path`: JSON, JSON Lines, CSV or TSV."""
    headers = [
        (history, reply, rating)
        for history in _HISTORY_FIELDS
        for reply in _REPLY_FIELDS
        for rating in _RATING_FIELDS
    ]
    if is_table(path):
        return list(read_table_rows(path, _parse_table_row, headers))
    return list(read_json_rows(path, _parse_rated_reply))


def _parse_table_row(row: Row) -> RatedReply:
    if not get_field(row, *_REPLY_FIELDS):
        raise InputError("this row has no reply. If it is a total or an average, delete it.")
    return _parse_rated_reply(row)


def _parse_rated_reply(row: Row) -> RatedReply:
    fields = {normalize_field_name(name): value for name, value in row.items()}
    history = get_field(row, *_HISTORY_FIELDS)
    return RatedReply(
        parse_continuation(
            history.split("|||") if isinstance(history, str) else history,
            get_field(row, *_REPLY_FIELDS),
        ),
        _parse_mean_rating(get_field(row, *_RATING_FIELDS)),
        str(fields.get("corpus") or fields.get("dataset") or "all").removesuffix("_EVAL"),
    )


def _parse_mean_rating(value: object) -> float:
    """Return the mean of `value`: a number, a list of numbers, or either one as a string."""
    text = str(value).strip()
    parts = text[1:-1].split(",") if text[:1] + text[-1:] == "[]" else [text.replace(",", ".")]
    try:
        if math.isfinite(mean := fmean(map(float, parts))):
            return mean
    except ValueError, OverflowError:
        pass
    raise InputError(f"the rating must be a number, or a list such as [3, 4], not {text[:40]!r}")
