"""Read a character card: V1 to V3, Pygmalion, text-generation-webui or ElizaOS."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from incharacter.core import limits
from incharacter.core.errors import InputError
from incharacter.core.validation import require_list, require_text
from incharacter.io.records import normalize_field_name
from incharacter.personas.layout import EXAMPLE_DIALOGUE, METADATA, USER_SECTION, USER_TEXT

_NAME_FIELDS = ("name", "char_name")
_PROSE_FIELDS = frozenset(
    {"description", "personality", "scenario", "system_prompt", "post_history_instructions"}
    | {"char_persona", "world_scenario", "context"}
    | {"system", "bio", "lore", "knowledge", "persona", "facts"}
)
_DIALOGUE_FIELDS = frozenset(
    {"first_mes", "mes_example", "alternate_greetings", "group_only_greetings"}
    | {"char_greeting", "greeting", "example_dialogue", "message_examples", "post_examples"}
    | {"examples"}
)
_METADATA_FIELDS = frozenset(
    {"id", "tags", "creator", "creator_notes", "creatorcomment", "character_version", "avatar"}
    | {"chat", "create_date", "talkativeness", "fav", "username", "plugins", "clients"}
    | {"model_provider", "image_model_provider", "model_endpoint_override", "secrets"}
    | {"settings", "style", "extensions", "metadata"}
)
_PROFILE_FIELDS = _PROSE_FIELDS | {"character", "profile"}
_MAX_NESTING_DEPTH = 50


class CardField(NamedTuple):
    """A text of a card."""

    text: str
    heading: str = ""
    omission_reason: str = ""
    """Why the field is not read. `text` is then the field's name."""
    is_lore: bool = False
    """Whether the text is a lorebook entry, which describes its `heading`."""


class Card(NamedTuple):
    name: str
    nickname: str
    fields: list[CardField]


def is_card(value: object) -> bool:
    """Return whether `value` is an object with a spec, or with a name and one more field."""
    if not isinstance(value, Mapping):
        return False
    keys = {normalize_field_name(str(key)) for key in value}
    return "spec" in keys or (len(keys) > 1 and not keys.isdisjoint(_NAME_FIELDS))


def read_card(card: Mapping[str, Any]) -> Card:
    """Return the name and the texts of `card`, in the card's order."""
    spec = card.get("spec")
    if spec not in (None, "chara_card_v2", "chara_card_v3"):
        raise InputError("this card's spec is not chara_card_v2 or chara_card_v3")
    data = card.get("data") if spec else card
    if not isinstance(data, Mapping):
        raise InputError('this card has no "data" object')
    values = _normalize_fields(data, keep_zero=not spec)
    names = [_require_field_text(values.pop(key), key) for key in _NAME_FIELDS if key in values]
    if not any(names):
        raise InputError('this card has no "name"')
    nickname = _require_field_text(values.pop("nickname", ""), "nickname")
    fields = [field for item in values.items() for field in _read_field(*item, bool(spec))]
    # Tools that export for several front ends repeat a text under each one's field name.
    return Card(names[0], nickname, list(dict.fromkeys(fields)))


def read_object(value: Mapping[str, Any]) -> list[CardField]:
    """Return the texts of the JSON object `value`, which is not a card."""
    return list(_flatten_value(value, "", 0))


def _normalize_fields(data: Mapping[str, Any], keep_zero: bool = True) -> dict[str, Any]:
    """Return the non-empty fields of `data`. With `keep_zero`, 0 and false are attribute values."""
    fields = ((normalize_field_name(str(key)), value) for key, value in data.items())
    reserved = _METADATA_FIELDS | _PROSE_FIELDS | {*_NAME_FIELDS, "nickname", "character_book"}
    return {
        key: value
        for key, value in fields
        if value or (keep_zero and value == 0 and key not in reserved)
    }


def _read_field(key: str, value: Any, has_spec: bool, depth: int = 0) -> Iterator[CardField]:
    if key == "character_book":
        yield from _read_lorebook(value)
    elif key in _DIALOGUE_FIELDS:
        yield CardField(key, omission_reason=EXAMPLE_DIALOGUE)
    elif key in _PROFILE_FIELDS and isinstance(value, Mapping):
        yield from _flatten_value(value, "", depth + 1)
    elif key in _PROSE_FIELDS:
        items = value if isinstance(value, list) else [value]
        for item in require_list(items, f"a card's {key}", limits.PERSONA_FACTS):
            if not isinstance(item, Mapping):
                heading = "Personality" if key == "personality" else ""
                yield CardField(_require_field_text(item, key), heading)
            elif key == "knowledge":  # it refers to a file
                yield CardField(key, omission_reason=METADATA)
            else:
                yield from _flatten_value(item, key, depth + 1)
    elif has_spec or key in _METADATA_FIELDS:
        yield CardField(key, omission_reason=METADATA)
    elif USER_SECTION.fullmatch(key.replace("_", " ")):
        yield CardField(key, omission_reason=USER_TEXT)
    else:
        yield from _flatten_value(value, key, depth + 1)


def _flatten_value(value: object, path: str, depth: int) -> Iterator[CardField]:
    """Yield each scalar in `value`, labelled with its keys, as in "Sister age: 30"."""
    limits.require_at_most(depth, _MAX_NESTING_DEPTH, "levels of nesting in a persona")
    label = path.replace("_", " ").capitalize()
    if isinstance(value, Mapping):
        for key, item in _normalize_fields(value).items():
            if not path:
                yield from _read_field(key, item, False, depth)
            elif key in _METADATA_FIELDS:
                yield CardField(f"{path}.{key}", omission_reason=METADATA)
            else:
                yield from _flatten_value(item, f"{path}_{key}", depth + 1)
    elif isinstance(value, list) and any(
        isinstance(item, Mapping | list) or str(item).endswith((".", "!", "?")) for item in value
    ):
        for number, item in enumerate(value, 1):
            is_numbered = isinstance(item, Mapping) and len(value) > 1
            yield from _flatten_value(item, f"{path}_{number}" if is_numbered else path, depth + 1)
    else:
        text = ", ".join(map(str, value)) if isinstance(value, list) else str(value)
        text = _require_field_text(text, path)
        is_statement = text.startswith(("You ", "You'", "Your "))
        yield CardField(text, label) if is_statement else CardField(f"{label}: {text}")


def _read_lorebook(book: object) -> Iterator[CardField]:
    entries = book.get("entries") or [] if isinstance(book, Mapping) else None
    for entry in require_list(entries, "a card's lorebook entries", limits.PERSONA_FACTS):
        if not isinstance(entry, Mapping):
            raise InputError(f"a lorebook entry must be an object, not {type(entry).__name__}")
        keys = entry.get("keys")
        title = str(entry.get("name") or (keys[0] if isinstance(keys, list) and keys else ""))
        if entry.get("enabled") is False:
            yield CardField(title or "character_book", omission_reason="disabled lorebook entry")
        else:
            content = _require_field_text(entry.get("content") or "", "lorebook entry")
            # V3 puts decorators, such as "@@depth 4", on lines of their own.
            lines = (line for line in content.splitlines() if not line.startswith("@@"))
            yield CardField("\n".join(lines), title, is_lore=True)


def _require_field_text(value: object, key: str) -> str:
    return require_text(value, f"a card's {key}").strip()
