"""Classify a persona's lines by their markup, and join the lines of a wrapped sentence."""

import html
import re
from collections.abc import Iterator
from itertools import chain, repeat
from typing import Literal, NamedTuple

from incharacter.personas.attributes import LABEL
from incharacter.voice.grammar import FUNCTION_WORDS

TAG_LEVEL, COLON_LEVEL = 7, 8
"""The nesting levels of an XML tag and of a line that ends in a colon. Markdown has 1 to 6."""
_PLAIN_CHARACTERS = str.maketrans("‘’“”", "''\"\"", "\u200b\ufeff")
_BULLET = re.compile(
    r"(?:[-*+>–—] |-(?![\d-])|[•·◦▪●‣] ?|\(?\d{1,5}[.):](?!\d) ?|\d{1,5} - "
    r"|\d{1,5} (?=(?:I|my|your|partner'?s)\b)){1,4}",
    re.I,
)
_LARGE_NUMBER = re.compile(r"\d{3,5}(?=[.):]| - )")
_TYPED_NEWLINE = re.compile(r"(\b[A-Z]:\\[\w\\]*\\\S*)|\\n")  # group 1 is a Windows path
# Terminal colour codes, NUL characters, and HTML tags that only format text.
_FORMATTING = re.compile(r"\x1b\[[\d;]{0,20}m|\x00|</?(?:b|i|u|em|strong)>")
_HTML_ENTITY = re.compile(r"&#?\w{2,8};")
_WRAPPED_CALL = re.compile(r'\w\(\s*"[^()]{0,2000}"\s*\)')
_TAG_ATTRIBUTE = re.compile(r' ([\w-]{1,40})="([^"<>]*)"')
_TAG = re.compile(r'</?([A-Za-z][\w -]{0,40}?)((?: [\w-]{1,40}="[^"<>]*")*) ?/?>')
# An opening tag that follows a word is a part of the sentence.
_TAG_BOUNDARY = re.compile(r"(</[A-Za-z][^<>]*>|(?<![\w,] )<[A-Za-z][^<>]*>)")
_INLINE_ELEMENT = re.compile(r"(?<=[\w,] )<(\w+)>([^<>]*)</\1>")
_MARKDOWN_HEADING = re.compile(r"(#{1,6})(?!\d) ?(.*)")
_EMPHASIZED_HEADING = re.compile(r"\*\*([^*.!?]{1,60})\*\*:?|\[((?:[\w'/&-]+ ?){1,3})\]")
_TABLE_RULE = re.compile(r"[|: -]+")
_QUOTED = re.compile(r'"([^"]*)",?')
_SENTENCE_END = re.compile(r"[.!?…][\"')*]?(?: |$)")
_SUBJECT_START = re.compile(r"(?:i|my|you|your)\b", re.I)
_MIN_WRAP_WIDTH = 50
_MAX_PARENT_WORDS = 3


class Line(NamedTuple):
    """A line of a persona, without its markup."""

    kind: Literal["blank", "text", "item", "heading", "section_end"]
    text: str = ""
    level: int = 0
    """For a heading or a section's end: a section continues until one of at most this level."""
    depth: int = 0
    """The width of the indentation, plus one for a bullet."""


def parse_lines(text: str) -> list[Line]:
    """Return the lines of `text`. A sentence that is wrapped over several lines is one."""
    paragraphs: list[list[Line]] = []
    for line in _classify_lines(text):
        if paragraphs and _is_continuation(paragraphs[-1], line):
            paragraphs[-1].append(line)
        else:
            paragraphs.append([line])
    lines = [parts[0]._replace(text=" ".join(part.text for part in parts)) for parts in paragraphs]
    return list(map(_mark_colon_heading, lines, [*lines[1:], Line("blank")], strict=False))


def _classify_lines(text: str) -> Iterator[Line]:
    text = _HTML_ENTITY.sub(lambda entity: html.unescape(entity[0]), _FORMATTING.sub("", text))
    text = _TYPED_NEWLINE.sub(lambda match: match[1] or "\n", text.translate(_PLAIN_CHARACTERS))
    text = _WRAPPED_CALL.sub(lambda call: " ".join(call[0].split()), text)
    is_convai2 = "your persona:" in text.lower()
    columns: list[str] = []
    raw_lines = text.splitlines()
    for raw_line, next_line in zip(raw_lines, [*raw_lines[1:], ""], strict=False):
        line = " ".join(raw_line.split())
        indentation = len(raw_line) - len(raw_line.lstrip())
        if is_convai2 and "\t" in raw_line.strip():  # a message, a tab and its reply
            yield Line("text", f"User: {line}")
        elif line.startswith("|") and line.endswith("|"):
            cells = [cell.strip(" *") for cell in line.strip("|").split("|")]
            if _TABLE_RULE.fullmatch(line):
                continue
            if "-" in next_line and _TABLE_RULE.fullmatch(next_line):
                columns = cells
            else:
                yield Line("item", _format_row(columns, cells), depth=indentation + 1)
        elif (number := _LARGE_NUMBER.match(line)) and int(number[0]) > len(raw_lines):
            yield Line("text", line, depth=indentation)  # a year or an amount, not a list number
        else:
            columns = []
            for part in _split_tags(line):
                for parsed in _classify_tag(part) or [_classify_line(part)]:
                    yield parsed._replace(depth=indentation + (parsed.kind == "item"))


def _format_row(columns: list[str], cells: list[str]) -> str:
    if not any(columns):
        return f"{cells[0]}: {', '.join(cells[1:])}".strip(": ")
    pairs = zip(chain(columns, repeat("")), cells, strict=False)
    return ", ".join(f"{name} {cell}".strip() for name, cell in pairs)


def _split_tags(line: str) -> list[str]:
    if not (line.startswith("<") or line.endswith(">")):
        return [line]
    parts = _TAG_BOUNDARY.split(_INLINE_ELEMENT.sub(r"\2", line))
    return [part.strip() for part in parts if part.strip()]


def _classify_tag(text: str) -> list[Line]:
    """Return the lines for the XML tag `text` and its attributes. Other text gives none."""
    if not (tag := _TAG.fullmatch(text)):
        return []
    name = tag[1].replace("_", " ")
    end = Line("section_end", name, TAG_LEVEL)
    if text.startswith("</"):
        return [end]
    attributes = _TAG_ATTRIBUTE.findall(tag[2])
    return [
        Line("heading", name, TAG_LEVEL),
        *(Line("text", f"{name} {key}: {value}") for key, value in attributes),
        *([end] if text.endswith("/>") else []),
    ]


def _classify_line(line: str) -> Line:
    if not any(map(str.isalnum, line)):
        return Line("blank")
    if heading := _MARKDOWN_HEADING.fullmatch(line):
        return Line("heading", heading[2].strip(" *:#"), len(heading[1]))
    if heading := _EMPHASIZED_HEADING.fullmatch(line):
        return Line("heading", (heading[1] or heading[2]).strip(" :"), COLON_LEVEL)
    bullet = _BULLET.match(line)
    text = line[bullet.end() if bullet else 0 :].replace("**", "").strip()
    quoted = _QUOTED.fullmatch(text)
    return Line("item" if bullet else "text", quoted[1] if quoted else text)


def _mark_colon_heading(line: Line, following: Line) -> Line:
    """Return `line` as a heading if it ends in a colon, or is a short item with nested items."""
    is_parent = (
        line.kind == following.kind == "item"
        and following.depth > line.depth + 1
        and len(line.text.split()) <= _MAX_PARENT_WORDS
        and not _SENTENCE_END.search(line.text)
    )
    if is_parent or (line.kind in ("text", "item") and line.text.endswith(":")):
        return Line("heading", line.text.removesuffix(":").strip(), COLON_LEVEL, line.depth)
    return line


def _is_continuation(paragraph: list[Line], line: Line) -> bool:
    """Return whether `line` continues the unfinished sentence at the end of `paragraph`."""
    previous = paragraph[-1].text
    if paragraph[0].kind not in ("text", "item") or line.kind != "text" or LABEL.match(line.text):
        return False
    if not (previous[-1:].isalnum() or previous.endswith(",")) or not line.text[:1].isalnum():
        return False
    # Facts that are typed one a line may lack full stops. Wrapped prose has them.
    is_prose = bool(_SENTENCE_END.search(line.text))
    is_full_width = len(previous) >= _MIN_WRAP_WIDTH
    if previous.endswith(",") or previous.split()[-1] in FUNCTION_WORDS:
        return is_prose or is_full_width or not _SUBJECT_START.match(line.text)
    if _SUBJECT_START.match(line.text):
        return False
    if line.text[0].islower():
        return is_prose or is_full_width
    return is_prose and is_full_width and bool(_SENTENCE_END.search(f"{previous} {line.text[:-2]}"))
