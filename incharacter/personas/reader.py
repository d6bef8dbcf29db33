"""Read a persona file: text, JSON, YAML, or a card in a PNG image or a CHARX archive."""

import sys
from pathlib import Path
from typing import Any

from incharacter.core import limits
from incharacter.core.dialogue import Persona
from incharacter.core.errors import InputError
from incharacter.core.text import starts_as_json
from incharacter.core.validation import require_text
from incharacter.io.json_rows import parse_json
from incharacter.io.lines import annotate_error_location, decode_line
from incharacter.io.records import get_field, normalize_field_name
from incharacter.personas.cards import is_card
from incharacter.personas.containers import extract_card
from incharacter.personas.parser import parse_object, parse_persona, parse_text


def read_persona(path: Path) -> Persona:
    """Return the persona in the file `path`. The path `-` is standard input."""
    with annotate_error_location(path):
        content = _read_bytes(path)
        card = extract_card(content)
        lines = (content if card is None else card).splitlines()
        limits.require_at_most(len(lines), limits.PERSONA_FILE_LINES, "lines in a persona file")
    text = "\n".join(_decode_lines(lines, path))
    suffix = path.suffix.lower()
    value: object = None
    if text.strip() and (card or suffix == ".json" or starts_as_json(text, allow_fence=False)):
        value = parse_json(text, path)
    elif suffix in (".yaml", ".yml"):
        value = _parse_yaml(text, path)
    else:
        for line_number, line in enumerate(text.splitlines(), 1):
            with annotate_error_location(path, line_number):
                require_text(line, "a persona fact")
    with annotate_error_location(path):
        persona = parse_text(text) if value is None else _parse_value(value)
        if not persona.facts:
            raise InputError('this persona has no facts. Write one a line, as in "I have a dog."')
    return persona


def _parse_value(value: Any) -> Persona:
    """Return the persona in the decoded JSON or YAML `value`."""
    if isinstance(value, dict) and not is_card(value):
        fields = {normalize_field_name(str(key)): item for key, item in value.items()}
        if len(fields) > 1 or any(isinstance(item, dict) for item in fields.values()):
            return parse_object(fields)
        value = get_field(fields, "persona", "facts")
    return parse_persona(value)


def _read_bytes(path: Path) -> bytes:
    max_size = limits.PERSONA_FILE_BYTES
    try:
        if str(path) == "-":
            content = sys.stdin.buffer.read(max_size + 1)
        else:
            with path.open("rb") as stream:
                content = stream.read(max_size + 1)
    except OSError as error:
        raise InputError(f"can't read it: {error.strerror}. Check the path.") from None
    if len(content) > max_size:
        raise InputError(f"too many bytes in a persona file: the limit is {max_size:,}")
    return content


def _decode_lines(lines: list[bytes], path: Path) -> list[str]:
    decoded = []
    for line_number, line in enumerate(lines, 1):
        with annotate_error_location(path, line_number):
            decoded.append(decode_line(line))
    return decoded


def _parse_yaml(text: str, path: Path) -> object:
    import yaml  # slow to import

    try:
        # An alias repeats a node without limit, and no card uses one.
        if any(isinstance(event, yaml.AliasEvent) for event in yaml.parse(text)):
            raise yaml.YAMLError("aliases are not supported")
        value = yaml.safe_load(text) or []
    except (yaml.YAMLError, RecursionError, ValueError) as error:
        mark = getattr(error, "problem_mark", None)
        with annotate_error_location(path, mark.line + 1 if mark else None):
            raise InputError(f"not valid YAML: {getattr(error, 'problem', error)}") from None
    return list(map(_format_yaml_item, value)) if isinstance(value, list) else value


def _format_yaml_item(item: object) -> object:
    """Return the list item "- Age: 34", which YAML reads as a mapping, as text."""
    if isinstance(item, dict) and len(item) == 1:
        ((key, value),) = item.items()
        if not isinstance(value, dict | list | None):
            return f"{key}: {value}"
    return item
