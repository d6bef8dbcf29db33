"""Shards, an audit's units of work. Sharding is deterministic, locally and on a cluster."""

import zlib
from collections.abc import Iterable, Iterator
from itertools import chain, islice, starmap
from typing import Any

from incharacter.conversations.conversation import Conversation
from incharacter.core.dialogue import get_last_message
from incharacter.nli.checker import Case, Checker, iter_reply_cases

type Finding = dict[str, Any]
type Shard = list[tuple[str, int, Conversation]]
"""Each conversation, with its file and its number in the audit."""
FIELDS = {
    "file": "string",
    "line": "int64",
    "conversation": "int64",
    "id": "string",
    "cluster": "int64",
    "turn": "int64",
    "message": "string",
    "reply": "string",
    "status": "string",
    "reason": "string",
    "contradiction": "double",
    "flagged": "bool",
    "evidence": "string",
    "against": "string",
    "sentence": "string",
    "has_persona": "bool",
}
SHARD_TURNS = 512
_CASE_BATCH_SIZE = 128


def iter_shards(conversations: Iterable[tuple[str, Conversation]]) -> Iterator[Shard]:
    """Group `conversations`, each with its file, into shards of about `SHARD_TURNS` turns."""
    shard: Shard = []
    turn_count = 0
    for conversation_number, (file, conversation) in enumerate(conversations, 1):
        shard.append((file, conversation_number, conversation))
        turn_count += len(conversation.dialogue.turns) + 1
        if turn_count >= SHARD_TURNS:
            yield shard
            shard, turn_count = [], 0
    if shard:
        yield shard


def check_shard(checker: Checker, shard: Shard) -> list[Finding]:
    """Return a finding from `checker` for each new, nonblank bot turn in `shard`."""
    cases = chain.from_iterable(starmap(_iter_located_cases, shard))
    findings = []
    while batch := list(islice(cases, _CASE_BATCH_SIZE)):
        verdicts = checker.check_many([case for _, case in batch])
        for (location, case), verdict in zip(batch, verdicts, strict=True):
            is_fact = verdict.evidence and case.persona.has_sentence(verdict.evidence)
            against = "persona" if is_fact else "earlier turn"
            finding = location | {
                "turn": len(case.history) + 1,
                "message": get_last_message(case.history),
                "reply": case.reply,
                "status": verdict.status,
                "reason": verdict.reason,
                "contradiction": round(verdict.contradiction, 4),
                "flagged": verdict.flagged,
                "evidence": verdict.evidence,
                "against": against if verdict.flagged else None,
                "sentence": verdict.sentence,
                "has_persona": bool(case.persona.facts),
            }
            findings.append({name: _replace_surrogates(value) for name, value in finding.items()})
    return findings


def _iter_located_cases(
    file: str, conversation_number: int, conversation: Conversation
) -> Iterator[tuple[Finding, Case]]:
    location = {
        "file": file,
        "line": conversation.line,
        "conversation": conversation_number,
        "id": conversation.id or None,
        "cluster": _compute_cluster(file, conversation_number, conversation),
    }
    for case in iter_reply_cases(conversation.dialogue):
        if case.reply.strip() and len(case.history) >= conversation.first_new_index:
            yield location, case


def _compute_cluster(file: str, conversation_number: int, conversation: Conversation) -> int:
    """Return a number that the records of one chat share.

    The `id` of a record that repeats the history may be the request's own, so such a record is
    identified by its turns up to the first answer.
    """
    key: object
    if conversation.first_new_index:
        turns = conversation.dialogue.turns
        message_index = next((i for i, turn in enumerate(turns) if turn.speaker != "bot"), 0)
        reply_index = next(
            (i for i in range(message_index, len(turns)) if turns[i].speaker == "bot"), len(turns)
        )
        key = [turn.text.strip() for turn in turns[: reply_index + 1]]
    elif conversation.id:
        key = file, conversation.id
    else:
        return conversation_number
    return zlib.crc32(ascii(key).encode())


def _replace_surrogates(value: object) -> object:
    """Replace lone surrogates if `value` is a string: UTF-8, and so Parquet, excludes them."""
    return value.encode(errors="replace").decode() if isinstance(value, str) else value
