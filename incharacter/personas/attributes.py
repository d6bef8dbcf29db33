"""Split a line of attribute notation (W++, PList, `label: value; label: value`) into attributes."""

import re

LABEL = re.compile(r"([^\W\d][\w '’/&()-]{0,40}?) ?(?::(?!\d|//)|=) ?(?=\S)")
"""Matches the label that opens "Age: 34" or "Mira's looks= tall"."""
_CALL = re.compile(r"(?<![\w'])([A-Za-z][\w '/-]{0,30})\(((?:[^()]|\([^()]*\))*+)\)")
_CALL_PUNCTUATION = " \t[]{},;+"
_VALUE_SEPARATOR = re.compile(r' \+ |(?<=")\+|(?<="), ?(?=")')
_BRACKET_GROUP = re.compile(r"\[([^][]*)\]")


def split_attributes(line: str) -> list[str] | None:
    """Return each attribute of `line` as "label: values", or None if `line` is prose."""
    if _is_call_notation(line):
        return [_format_attribute(label, values) for label, values in _CALL.findall(line)]
    groups = _BRACKET_GROUP.findall(line)
    is_bracketed = bool(groups) and not _BRACKET_GROUP.sub("", line).strip(" ,;")
    segments = [
        stripped
        for group in (groups if is_bracketed else [line])
        for segment in re.split(r";| \| ", group)
        if (stripped := segment.strip(" []"))
    ]
    labels = [LABEL.match(segment) for segment in segments]
    label_count = sum(map(bool, labels))
    has_assignment = any(label and "=" in label[0] for label in labels)
    if not (is_bracketed or label_count > 1 or has_assignment):
        return None
    return [
        _format_attribute(label[1], segment[label.end() :]) if label else segment
        for segment, label in zip(segments, labels, strict=True)
    ]


def _is_call_notation(line: str) -> bool:
    """Return whether `line` holds only W++ calls, such as `Likes("tea" + "rain")`."""
    calls = list(_CALL.finditer(line))
    # In prose, a space precedes the parenthesis.
    return (
        bool(calls)
        and all(not call[1].endswith(" ") or call[2].startswith('"') for call in calls)
        and not _CALL.sub("", line).strip(_CALL_PUNCTUATION)
    )


def _format_attribute(label: str, values: str) -> str:
    items = (item.strip(' "') for item in _VALUE_SEPARATOR.split(values))
    is_quoted = values.lstrip().startswith('"') or " + " in values
    return f"{label.strip()}: {', '.join(items) if is_quoted else values.strip()}"
