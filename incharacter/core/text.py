"""Normalise plain text, and split it into words, sentences and passages."""

import re
import textwrap
import unicodedata
from functools import lru_cache

from incharacter.core.preemption import allow_preemption

THINK_START, THINK_END = "<think>", "</think>"
_ASCII_PUNCTUATION = str.maketrans("‘’“”`⁄", "''\"\"'/")
_BEFORE_FRACTION = re.compile(r"(?<=\d)(?=[¼-¾⅐-⅞])")
_NEGATABLE_STEMS = (
    "do|does|did|ca|wo|ai|is|are|was|were|has|have|ve|had|could|would|should|must|need"
)
_JSON_FENCE = re.compile(r"\s*+```(?:json)?\s*+", re.I)
_JSON_START = re.compile(
    r"""\s*+(?:
        (?:\[\s*+)*+\{\s*+(?:"|\}?\s*+(?:```|\Z)|\}\s*+[,\]])  # an object, possibly in arrays
        |(?:\[\s*+)++(?:
            "(?:[^"\\\n]|\\.?)*+(?:"\s*+[,\]"]|"?\s*+\Z)  # an array of strings
            # Any other array needs more evidence, since "[1] Smith" and "[ ] Task" are prose.
            |(?:-?\d[\d.eE+-]*+|true|false|null)?\s*+(?:,|[\]\s]*+(?:```|\Z))
        )
    )""",
    re.X,
)
_DETOKENIZATION_RULES = [
    (re.compile(r" (?=[.,!?;:%)](?:[\s.,!?]|$))"), ""),
    (re.compile(r"(?<=\w) ?' ?(?=(?:s|t|m|d|re|ve|ll)\b)", re.I), "'"),
    (re.compile(r" (?=n't\b)", re.I), ""),
    (re.compile(rf"\b((?:{_NEGATABLE_STEMS})n) (?=t\b(?!-))", re.I), r"\1'"),
    (re.compile(r"(?<=\bi) (?=(?:m|d|ve|ll)\b)", re.I), "'"),
]
_LOWER_CASE_START = re.compile(r"(?:^|(?<=[.!?] ))[a-z]|\bi\b(?!\.e)")
_TITLES = ("Mr", "Mrs", "Ms", "Dr", "St", "Mt", "Prof", "Jr", "Sr", "vs")
_SENTENCE_BREAK = re.compile(
    "".join(rf"(?<!\b{title}\.)" for title in _TITLES)
    + r"(?<!\.\w\.)(?<!\b(?-i:[A-HJ-Z])\.)(?:(?<=[.!?…])|(?<=[.!?][\"”*)]))\s+(?![\s.!?])"
    + r"|\n|(?<=[。！？])",
    re.I,
)
_QUESTION_START = re.compile(
    r"\W*(?:(?:so|and|but|well|hey|hi|ok|okay)\W+)?"
    r"(?:who|whats?|when|where|why|which|how|any|got|ever|tell me|(?:do|does|did|are|is|was|were"
    r"|have|has|can|could|would|will)(?:n'?t)? (?:you|u|your|ur|it|that|there|they|he|she))\b",
    re.I,
)


@lru_cache(maxsize=8192)
def normalize_text(text: str) -> str:
    """Return `text` detokenised and in sentence case, as in the models' training data."""
    text = text.encode(errors="replace").decode()  # tokenizers reject lone surrogates
    text = unicodedata.normalize("NFKC", _BEFORE_FRACTION.sub(" ", text))
    text = " ".join(text.translate(_ASCII_PUNCTUATION).split())
    if _is_mostly_uppercase(text):
        text = text.lower()
    for pattern, replacement in _DETOKENIZATION_RULES:
        text = pattern.sub(replacement, text)
    text = _LOWER_CASE_START.sub(lambda letter: letter[0].upper(), text)
    if text[-1:].isalnum():
        text += "?" if _QUESTION_START.match(split_sentences(text)[-1]) else "."
    return text


def _is_mostly_uppercase(text: str) -> bool:
    """Return whether `text` is upper case, ignoring a few abbreviations ("I have ADHD")."""
    if sum(map(str.isupper, text)) <= max(3, sum(map(str.islower, text))):
        return False
    words = re.findall(r"[^\W\d_]{2,}", text)
    return 4 * sum(map(str.isupper, words)) >= 3 * len(words)


def strip_think_block(reply: str) -> str:
    """Return `reply` without its leading reasoning, which the user never sees."""
    return reply[get_think_block_length(reply) :]


def get_think_block_length(reply: str) -> int:
    """Return the length of `reply`'s leading <think> block.

    Its opening tag may be missing, since some chat templates put that in the prompt.
    """
    reasoning, closing_tag, _ = reply.partition(THINK_END)
    is_opened = reasoning.lstrip().startswith(THINK_START)
    if is_opened or (closing_tag and THINK_START not in reasoning):
        return len(reasoning + closing_tag)
    return 0


def starts_as_json(text: str, allow_fence: bool = True) -> bool:
    """Return whether `text`, which may be truncated, opens a JSON object or array.

    With `allow_fence`, it may be in a code fence that is untagged or tagged `json`.
    """
    if allow_fence and (fence := _JSON_FENCE.match(text)):
        return fence.end() == len(text) or bool(_JSON_START.match(text, fence.end()))
    return bool(_JSON_START.match(text))


def strip_json_fence(text: str) -> str:
    """Return `text` without the code fence that `starts_as_json` allows."""
    fence = _JSON_FENCE.match(text)
    return text[fence.end() :].rstrip().removesuffix("```") if fence else text


def split_sentences(text: str) -> list[str]:
    """Split `text` at sentence ends and line ends, preserving its spelling."""
    allow_preemption()  # every parser's loop passes through here
    return [piece for part in _SENTENCE_BREAK.split(text) if (piece := part.strip())]


def get_complete_prefix_length(text: str, start: int = 0) -> int:
    """Return the length of the prefix of streamed `text` that consists of complete sentences.

    It is 0 if no sentence ends from the offset `start` on.
    """
    breaks = _SENTENCE_BREAK.finditer(text, start)
    return max((match.start() for match in breaks if match.end() < len(text)), default=0)


def split_passages(text: str, size: int, max_sentence_size: int | None = None) -> list[str]:
    """Split `text` into runs of whole sentences, each of at most `size` characters.

    A longer sentence is a passage by itself, and is wrapped at `max_sentence_size` or `size`.
    """
    width = max_sentence_size or size
    passages: list[str] = []
    for sentence in split_sentences(text):
        for piece in [sentence] if len(sentence) <= width else textwrap.wrap(sentence, width):
            if passages and len(passages[-1]) + len(piece) < size:
                passages[-1] += " " + piece
            else:
                passages.append(piece)
    return passages


def is_question(sentence: str) -> bool:
    """Return whether `sentence` is a question, with or without a question mark."""
    return "?" in normalize_text(sentence)


def split_words(text: str) -> list[str]:
    """Return the lower-case words of `text`. A contraction is one word."""
    return re.findall(r"\w+(?:'\w+)?", text.lower())


def get_last_words(text: str, word_count: int) -> str:
    """Return the last `word_count` words of `text`, and at most 12 characters for each."""
    return " ".join(text[-12 * word_count :].split()[-word_count:])


def has_unclosed_think_block(reply: str) -> bool:
    """Return whether `reply` opens a <think> block and never closes it."""
    return reply.lstrip().startswith(THINK_START) and THINK_END not in reply
