"""The conventions inside a ParlAI message's text. Nothing here needs ParlAI itself."""

from typing import NamedTuple

BOT_PERSONA, PARTNER_PERSONA, SILENCE = "your persona:", "partner's persona:", "__SILENCE__"
PREMISE, HYPOTHESIS = "Premise:", "Hypothesis:"
CONTRADICTS, CONSISTENT = "contradiction", "non_contradiction"
"""DECODE's labels, as ParlAI's own task spells them."""


class ParsedObservation(NamedTuple):
    """The persona facts and utterances in the text of a ParlAI message."""

    facts: list[str]
    """The bot's own persona. The partner's is dropped."""
    lines: list[str]
    """The utterances. `SILENCE` becomes an empty string, so that the speakers still alternate."""


def parse_observation(text: str) -> ParsedObservation:
    """Split the message `text` into the bot's persona facts and the utterances."""
    observation = ParsedObservation([], [])
    for line in map(str.strip, text.replace("\\n", "\n").splitlines()):
        lowercase_line = line.lower().replace("’", "'")
        if lowercase_line.startswith(BOT_PERSONA):
            observation.facts.append(line[len(BOT_PERSONA) :].strip())
        elif line and not lowercase_line.startswith(PARTNER_PERSONA):
            observation.lines.append("" if line == SILENCE else line)
    return observation


def unescape_field(text: str) -> str:
    """Decode the escaped tabs, newlines and pipes in `text`, a field of a ParlAI text file."""
    return text.replace("\\t", "\t").replace("\\n", "\n").replace("__PIPE__", "|").strip()


def join_lines(*lines: str) -> str:
    """Join `lines` with newlines. Inner line breaks become spaces, and empty lines `SILENCE`."""
    single_lines = (" ".join(line.replace("\\n", " ").splitlines()).strip() for line in lines)
    return "\n".join(line or SILENCE for line in single_lines)
