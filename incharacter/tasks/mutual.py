"""MuTual and MuTual plus (Cui et al. 2020): one JSON file per example, archived or extracted."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from incharacter.core import limits
from incharacter.core.dialogue import MultipleChoiceQuestion
from incharacter.core.errors import InputError
from incharacter.core.validation import require_list, require_text
from incharacter.io.json_rows import parse_json
from incharacter.io.lines import annotate_error_location
from incharacter.io.records import get_field
from incharacter.nli.transcript import parse_marked_question, split_turns
from incharacter.tasks.archives import open_archive

LETTERS = "ABCD"
_MIN_REPEATED_OPTION_FRACTION = 0.02


@dataclass(frozen=True)
class MutualExample:
    """A dialogue and four options for its next turn."""

    id: str
    turns: tuple[tuple[str, str], ...]
    """(speaker, text), where the speaker is "m" or "f"."""
    options: tuple[str, ...]
    """Verbatim, so each starts with a speaker prefix, which `split_turns` removes."""
    answer: int | None
    """The index of the correct option, or None if it is hidden."""

    def get_dialogue_key(self, turn_count: int | None = None) -> str:
        """Return a dialogue key that is the same in MuTual and MuTual plus.

        It covers the first `turn_count` turns, or all of them if that is None.
        """
        return re.sub(r"\W", "", "".join(text for _, text in self.turns[:turn_count]).lower())

    def to_question(self) -> MultipleChoiceQuestion:
        """Return the example as a multiple-choice question."""
        return parse_marked_question(self.turns, self.options)


def exclude_shared_dialogues(
    evaluation_examples: Sequence[MutualExample], examples: Sequence[MutualExample]
) -> list[MutualExample]:
    """Return the `examples` whose dialogue is not in `evaluation_examples`.

    The official training split repeats some dialogues of the dev split.
    """
    evaluation_keys = {example.get_dialogue_key() for example in evaluation_examples}
    return [example for example in examples if example.get_dialogue_key() not in evaluation_keys]


def find_repeated_options(questions: Sequence[MultipleChoiceQuestion]) -> set[str]:
    """Return the safe replies of a data set: the options that recur across `questions`."""
    option_counts = Counter(option for question in questions for option in set(question.options))
    min_count = max(2, _MIN_REPEATED_OPTION_FRACTION * len(questions))
    return {option for option, count in option_counts.items() if count >= min_count}


def read_example_files(source: Path, variant: str, split: str) -> list[tuple[Path, bytes]]:
    """Return the path and content of each file of `variant` and `split`, in numeric order.

    `source` is an archive or the split's directory.
    """
    name_pattern = re.compile(rf"{split}_(\d+)\.txt")
    numbered_files = [
        (int(match[1]), path, content)
        for path, content in _iter_split_files(source, (variant, split))
        if (match := name_pattern.fullmatch(path.name))
    ]
    return [(path, content) for _, path, content in sorted(numbered_files)]


def _iter_split_files(source: Path, parent_names: tuple[str, str]) -> Iterator[tuple[Path, bytes]]:
    if source.is_dir():
        yield from ((path, path.read_bytes()) for path in source.glob("*.txt"))
        return
    with open_archive(source) as members:
        for name, stream in members:
            if PurePosixPath(name).parts[-3:-1] == parent_names:
                yield source / name, stream.read()


def parse_example(path: Path, content: bytes) -> MutualExample:
    """Parse `content`, the bytes of the MuTual file `path`."""
    try:
        row = parse_json(content.decode("utf-8-sig"), path)
    except UnicodeDecodeError:
        raise InputError(f"{path}: this is not UTF-8 text. Save the file as UTF-8.") from None
    with annotate_error_location(path, 1):
        if not isinstance(row, dict):
            raise InputError(f"expected a JSON object, not {type(row).__name__}")
        options = require_list(get_field(row, "options"), "options", limits.CANDIDATES)
        if len(options) != len(LETTERS):
            raise InputError(f"expected {len(LETTERS)} options, not {len(options)}")
        letter = require_text(get_field(row, "answers"), "answers").strip().upper()
        if letter not in ("", *LETTERS):
            raise InputError(f"unknown answer {letter!r}. Use A, B, C or D, or leave it blank.")
        return MutualExample(
            path.stem,
            split_turns(require_text(get_field(row, "article"), "article")),
            tuple(require_text(option, "an option") for option in options),
            LETTERS.index(letter) if letter else None,
        )
