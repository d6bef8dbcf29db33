"""ParlAI's two log formats. In each pair of acts, the second is the bot's."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from incharacter.conversations.conversation import Conversation
from incharacter.conversations.parlai_text import parse_observation, unescape_field
from incharacter.core.dialogue import Dialogue, Turn
from incharacter.core.errors import InputError
from incharacter.core.validation import require_text
from incharacter.io.lines import ErrorHandler, NumberedLines, annotate_error_location
from incharacter.io.records import Row
from incharacter.personas.parser import parse_persona


def is_world_log(row: Row) -> bool:
    """Return whether `row` is a line that `--world-logs` or `self_chat` wrote."""
    pairs = row.get("dialog")
    return isinstance(pairs, list) and all(isinstance(pair, list) for pair in pairs)


def parse_world_log(row: Row) -> Dialogue:
    """Return the dialogue of the world log `row`, whose contexts are in the speakers' order."""
    contexts = row["context"] if isinstance(row.get("context"), list) else []
    personas = [parse_observation(_get_act_text(act)).facts for act in contexts]
    exchanges = [
        (_get_act_text(pair[0]), _get_act_text(pair[-1]) if pair[1:] else "")
        for pair in row["dialog"]
        if pair
    ]
    return _build_dialogue(exchanges, next(filter(None, reversed(personas)), ()))


def parse_parlai_text(
    path: Path, lines: NumberedLines, on_error: ErrorHandler | None
) -> Iterator[Conversation]:
    """Yield the episodes in `lines`, which are from `path`, a file in ParlAI's text format."""
    first_line_number, exchanges = 0, list[tuple[str, str]]()
    for line_number, line in lines:
        if not line.strip():
            continue
        parts = (part.partition(":") for part in line.split("\t"))
        fields = {name.strip(): value for name, _, value in parts}
        with annotate_error_location(path, line_number, on_error):
            exchanges.append(_parse_exchange(fields))
            first_line_number = first_line_number or line_number
        if exchanges and fields.get("episode_done", "").strip().lower() in ("true", "1"):
            yield Conversation(first_line_number, "", _build_dialogue(exchanges))
            first_line_number, exchanges = 0, []
    if exchanges:
        yield Conversation(first_line_number, "", _build_dialogue(exchanges))


def _parse_exchange(fields: dict[str, str]) -> tuple[str, str]:
    if not fields.keys() & {"text", "labels", "eval_labels"}:
        raise InputError("expected text: and labels: fields, separated by a tab")
    reply = (fields.get("labels") or fields.get("eval_labels") or "").partition("|")[0]
    message = require_text(fields.get("text", ""), "a turn")
    return unescape_field(message), unescape_field(require_text(reply, "a turn"))


def _build_dialogue(exchanges: Iterable[tuple[str, str]], facts: Iterable[str] = ()) -> Dialogue:
    all_facts, turns = list(facts), []
    for message, reply in exchanges:
        observation = parse_observation(message)
        all_facts += observation.facts
        turns += [Turn("partner", "\n".join(observation.lines).strip()), Turn("bot", reply)]
    return Dialogue(tuple(turn for turn in turns if turn.text), parse_persona(all_facts))


def _get_act_text(act: object) -> str:
    if not isinstance(act, dict):
        raise InputError(f"an act must be an object, not {type(act).__name__}")
    return require_text(act.get("text") or "", "an act's text")
