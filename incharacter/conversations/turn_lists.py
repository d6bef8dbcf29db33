"""Lists of turns: OpenAI messages, ShareGPT's `from` and `value`, named speakers or bare texts."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from incharacter.conversations.fields import SPEAKER_FIELDS, TEXT_FIELDS, find_value, normalize_row
from incharacter.conversations.row_personas import apply_system_prompt, parse_persona_field
from incharacter.conversations.speakers import BotSelector, is_numbered
from incharacter.core import limits
from incharacter.core.dialogue import Dialogue, Persona, Turn
from incharacter.core.errors import InputError
from incharacter.core.messages import (
    NON_DIALOGUE_ROLES,
    PROMPT_ROLES,
    ROLES,
    get_content_text,
    parse_history,
)
from incharacter.core.validation import require_list, require_text
from incharacter.io.records import Row, get_field

_NON_DIALOGUE_SPEAKERS = (*NON_DIALOGUE_ROLES, "function_call", "observation")


class Utterance(NamedTuple):
    """A turn with its speaker as the log names it."""

    speaker: str
    text: str
    states: str = ""

    @property
    def is_prompt(self) -> bool:
        return self.speaker.lower() in PROMPT_ROLES

    @property
    def is_spoken(self) -> bool:
        """Whether it is neither a system prompt nor a tool's call or result."""
        return self.speaker.lower() not in _NON_DIALOGUE_SPEAKERS


def parse_utterance(row: Row) -> Utterance:
    """Return the turn in `row`, whose field names are normalised."""
    if not (speaker := str(get_field(row, *SPEAKER_FIELDS)).strip()):
        raise InputError("this turn has no speaker. Fill in the cell.")
    utterance = Utterance(speaker, "", require_text(row.get("states") or "", "states"))
    if not (utterance.is_spoken or utterance.is_prompt):
        return utterance
    text = find_value(row, TEXT_FIELDS)
    if text is None and not row.get("tool_calls"):
        raise InputError('the field "text" is missing')
    return utterance._replace(text=get_content_text(text))


def parse_turn_list(value: object, row: Row, persona: Persona, selector: BotSelector) -> Dialogue:
    """Return the dialogue whose turns are `value`, a field of `row`, which states `persona`."""
    items = require_list(value, "turns", limits.HISTORY_TURNS)
    if all(isinstance(item, str) for item in items):
        items = [{"speaker": index % 2, "text": text} for index, text in enumerate(items)]
    if not all(isinstance(item, dict) for item in items):
        raise InputError("the turns must be all texts, or all objects")
    if all(map(_is_openai_message, items)):
        names = [str(item.get("name") or item["role"]) for item in items]
        bot_names = selector.find_named_bot(list(dict.fromkeys(names)))
        if not bot_names:
            return apply_system_prompt(Dialogue(parse_history(items), persona), items, row)
        items = [
            item | {"speaker": name} if item["role"] in ROLES and name in bot_names else item
            for item, name in zip(items, names, strict=True)
        ]
    utterances = [parse_utterance(normalize_row(item)) for item in items]
    return build_dialogue(utterances, row, persona, selector)


def _is_openai_message(item: dict[str, Any]) -> bool:
    return str(item.get("role")) in (*ROLES, *NON_DIALOGUE_ROLES) and "text" not in item


def build_dialogue(
    utterances: Sequence[Utterance], row: Row, persona: Persona, selector: BotSelector
) -> Dialogue:
    """Return the dialogue of `utterances`. The `personas` of `row` take the place of `persona`."""
    partner_persona = Persona()
    if row.get("personas"):
        values = require_list(row["personas"], "personas", 2)
        partner_persona, persona = map(parse_persona_field, [*values, None][:2])
    prompts = [{"role": u.speaker.lower(), "content": u.text} for u in utterances if u.is_prompt]
    spoken = [utterance for utterance in utterances if utterance.is_spoken]
    speakers = list(dict.fromkeys(utterance.speaker for utterance in spoken))
    context = apply_system_prompt(Dialogue((), persona), prompts, row)
    bot = selector.select_bot(speakers, context.persona.name)
    persona = context.persona
    is_first_number = speakers[1:] and is_numbered(speakers) and min(speakers) in bot.speakers
    if row.get("personas") and is_first_number:
        persona, partner_persona = partner_persona, persona
    turns = tuple(
        Turn("bot" if speaker in bot.speakers else "partner", text, states)
        for speaker, text, states in spoken
    )
    return Dialogue(
        turns, persona, partner_persona, not bot.is_interchangeable, context.is_persona_from_prompt
    )
