"""Edit a reply without leaving half a sentence, quotation or emphasis."""

import re
from collections.abc import Iterator, Sequence

from incharacter.core.text import split_sentences, split_words

_DELIMITER = re.compile(r'\*{1,3}|["“”]')
_LIST_MARKER_OR_CODE = re.compile(r"^[ \t]*\*(?=[ \t])|```.*?```|`[^`\n]*`", re.M | re.S)
_SPEAKER_LABEL = re.compile(r"[ \t]*(?:\*\*|#+ )?([^\W\d][\w .'{}-]{0,39}|\{\{user\}\})\**:", re.I)
# An indented line, a list item, or a stage direction in brackets or asterisks.
_QUOTATION_INNER_LINE = re.compile(r"(?:[ \t]|[-*] ).*|[(\[*].*[)\]*][ \t]*")
_LIST_NUMBER = re.compile(r"[ \t]*\d+[.)][ \t]*")
_USER_LABELS = ("you", "user", "human", "{{user}}")
_BOT_LABELS = ("assistant", "ai", "bot", "me", "{{char}}")
_MIN_REPEATED_WORDS = 3


def find_sentence(text: str, sentence: str, start: int = 0) -> tuple[int, int] | None:
    """Return the span of `sentence` in `text`, from `start` on, whatever its whitespace."""
    match = re.compile(r"\s*".join(map(re.escape, sentence.split()))).search(text, start)
    return match.span() if match else None


def list_open_delimiters(text: str) -> list[str]:
    """Return the quotation marks and asterisks that `text` leaves open, outermost first."""
    text, stack = _LIST_MARKER_OR_CODE.sub(" ", text), list[str]()
    for match in _DELIMITER.finditer(text):
        opener = "“" if match[0] == "”" else match[0]
        preceding, following = text[: match.start()][-1:], text[match.end() : match.end() + 1]
        if opener in stack:
            stack.remove(opener)
        elif following.strip() and not preceding.isalnum() and match[0] != "”":  # not 5'9" or 2 * 3
            stack.append(opener)
    return stack


def close_delimiters(text: str) -> str:
    """Return `text` with its open code fence, or else its open delimiters, closed."""
    if text.count("```") % 2:
        return f"{text}\n```"
    closers = _format_closers(list_open_delimiters(text))
    return text.rstrip() + closers if closers else text


def widen_span(text: str, start: int, end: int) -> tuple[int, int]:
    """Return the span of the whole sentences at `text[start:end]`, with a list item's number."""
    offset, spans = 0, []
    for sentence in split_sentences(text):
        offset = text.index(sentence, offset) + len(sentence)
        if offset > start and offset - len(sentence) < end:
            spans.append((offset - len(sentence), offset))
    start, end = spans[0][0], spans[-1][1]
    line_start = text.rfind("\n", 0, start) + 1
    is_whole_item = _LIST_NUMBER.fullmatch(text, line_start, start) and text[end : end + 1] in "\n"
    return (line_start if is_whole_item else start), end


def drop_dangling_end(text: str) -> str:
    """Return `text` without a final list number, or a final line that introduces the next one."""
    while True:
        head, _, line = text.rstrip().rpartition("\n")
        if not (line.rstrip("*").endswith(":") or _LIST_NUMBER.fullmatch(line)):
            return text
        text = head.rstrip()


def remove_span(text: str, start: int, end: int) -> str:
    """Return `text` without `text[start:end]`, but with the delimiters that the rest needs."""
    before, after = text[:start], text[end:]
    open_before, open_after = list_open_delimiters(before), list_open_delimiters(text[:end])
    closers = _format_closers([mark for mark in open_before if mark not in open_after])
    openers = "".join(mark for mark in open_after if mark not in open_before)
    head, tail = before.rstrip(), after.lstrip()
    gaps = before[len(head) :], after[: len(after) - len(tail)]
    gap = max(gaps, key=lambda whitespace: (whitespace.count("\n"), len(whitespace)))
    return head + closers + (gap if head and tail else "") + (openers + tail if tail else "")


def join_continuation(sent_text: str, separator: str, continuation: str) -> str:
    """Join `sent_text` and `continuation`, less the part of `sent_text` that it first repeats."""
    sent_words, start, offset = f" {' '.join(split_words(sent_text))} ", 0, 0
    for sentence in split_sentences(continuation):
        words = split_words(sentence)
        offset = continuation.index(sentence, offset) + len(sentence)
        phrase, is_short = f" {' '.join(words)} ", len(words) < _MIN_REPEATED_WORDS
        if phrase in sent_words and (start or not is_short or sent_words.startswith(phrase)):
            start = offset
        elif not is_short:  # an interjection may precede the repetition
            break
    if not (rest := continuation[start:].strip()):
        return sent_text
    # A model that starts afresh never closes the delimiters of the first part.
    closers = _format_closers(list_open_delimiters(sent_text))
    needs_closers = closers and list_open_delimiters(sent_text + separator + rest)
    return sent_text + (closers if needs_closers else "") + separator + rest


def has_user_label(text: str, partner_names: Sequence[str]) -> bool:
    """Return whether a line of `text`, after the first, starts with the user's label."""
    user_labels = {*_USER_LABELS, *map(str.lower, partner_names)}
    return any(label in user_labels for offset, label in _iter_labels(text) if offset)


def find_user_turn(text: str, partner_names: Sequence[str], bot_names: Sequence[str]) -> int | None:
    """Return the offset at which the reply `text` starts to write the user's turn, or None.

    A transcript or a form that the reply quotes is no turn. It follows a colon, or has labels
    that name none of the chat's speakers, and it ends at the next line of prose.
    """
    user_labels = {*_USER_LABELS, *map(str.lower, partner_names)}
    known_labels = {*user_labels, *_BOT_LABELS, *map(str.lower, bot_names)}
    known_labels.update(word for name in bot_names for word in name.lower().split())
    labels = list(_iter_labels(text))
    is_quoted, previous_offset = False, 0
    for index, (offset, label) in enumerate(labels):
        preceding_text = text[previous_offset:offset].rstrip()
        is_quoted = preceding_text.rstrip("*").endswith(":") or (
            is_quoted and _continues_quotation(text, previous_offset, offset)
        )
        if label in user_labels and not is_quoted:
            is_quoted = not preceding_text or any(
                other not in known_labels and _are_siblings(text, offset, other_offset)
                for other_offset, other in labels[max(index - 1, 0) : index + 2]
            )
            if not is_quoted:
                return previous_offset + len(preceding_text)
        previous_offset = offset
    return None


def _continues_quotation(text: str, previous_offset: int, offset: int) -> bool:
    """Return whether no prose separates the labelled lines at `previous_offset` and `offset`."""
    first_line, *lines = filter(str.strip, text[previous_offset:offset].splitlines())
    is_bare_label = first_line.rstrip(" *").endswith(":")  # its text is on the next line
    return _are_siblings(text, previous_offset, offset) or all(
        map(_QUOTATION_INNER_LINE.fullmatch, lines[is_bare_label:])
    )


def _are_siblings(text: str, offset: int, other_offset: int) -> bool:
    """Return whether the lines at two offsets are consecutive, or are both headings."""
    if text[offset] == text[other_offset] == "#":
        return True
    return "\n" not in text[min(offset, other_offset) : max(offset, other_offset)].strip()


def _iter_labels(text: str) -> Iterator[tuple[int, str]]:
    """Yield the offset and the lower-case label of each labelled line outside code blocks."""
    offset, is_code = 0, False
    for line in text.splitlines(keepends=True):
        is_code ^= line.lstrip().startswith("```")
        if not is_code and (match := _SPEAKER_LABEL.match(line)):
            yield offset, match[1].strip().lower()
        offset += len(line)


def _format_closers(openers: Sequence[str]) -> str:
    return "".join(reversed(openers)).replace("“", "”")
