"""Read triple-labelled text: tables, Dialogue NLI JSON, PersonaChat text and characters."""

import ast
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from incharacter.conversations.parlai_text import BOT_PERSONA, PARTNER_PERSONA, SILENCE
from incharacter.core import limits
from incharacter.core.errors import InputError
from incharacter.core.messages import parse_history
from incharacter.core.validation import require_list, require_text
from incharacter.io.json_rows import read_json_rows
from incharacter.io.lines import annotate_error_location, read_lines
from incharacter.io.records import Row, get_field
from incharacter.io.tables import is_table, read_table_rows
from incharacter.tasks.builder.corpus import (
    AnnotatedCorpus,
    AnnotatedDialogue,
    AnnotatedSentence,
    Facts,
    Utterance,
)
from incharacter.tasks.builder.triples import Triple

PARTNER, CHARACTER = range(2)
_COLUMNS = ("sentence", "head", "relation", "tail")


@dataclass(frozen=True)
class DnliRow:
    """The two annotated sentences of a Dialogue NLI row, and its `dtype`."""

    first: AnnotatedSentence
    second: AnnotatedSentence
    dtype: str


def read_corpus(paths: Iterable[Path]) -> AnnotatedCorpus:
    """Read `paths` into one corpus. Each file's suffix selects its format."""
    corpus = AnnotatedCorpus()
    for path in paths:
        initial_count = len(corpus.sentences) + len(corpus.dialogues)
        if is_table(path):
            corpus.sentences += read_table_rows(path, _parse_table_row, [_COLUMNS])
        elif path.suffix.lower() == ".txt":
            _add_personachat(corpus, path)
        else:
            list(read_json_rows(path, lambda row: _add_json_row(corpus, row)))
        if len(corpus.sentences) + len(corpus.dialogues) == initial_count:
            raise InputError(f"{path} contains no sentence with a triple")
    return corpus


def parse_dnli_row(row: Row) -> DnliRow | None:
    """Parse a Dialogue NLI `row`. Return None if it has no triples."""
    if not (_get_optional_field(row, "triple1") or _get_optional_field(row, "triple2")):
        return None
    dtype = require_text(_get_optional_field(row, "dtype") or "", "dtype")
    first, second = (
        AnnotatedSentence(
            _parse_sentence(get_field(row, f"sentence{n}")),
            Triple.parse(get_field(row, f"triple{n}")),
        )
        for n in (1, 2)
    )
    if dtype.endswith(("_pp", "_up")):
        first, second = replace(first, is_fact=dtype.endswith("_pp")), replace(second, is_fact=True)
    return DnliRow(first, second, dtype)


def _get_optional_field(row: Row, name: str) -> object:
    return next((value for key, value in row.items() if key.strip().lower() == name), None)


def _parse_sentence(value: object) -> str:
    if not (text := require_text(value, "a sentence").strip()):
        raise InputError("a sentence must not be empty")
    return text


def _parse_table_row(row: Row) -> AnnotatedSentence:
    text, *parts = (get_field(row, column) for column in _COLUMNS)
    return AnnotatedSentence(_parse_sentence(text), Triple.parse(parts))


def _add_json_row(corpus: AnnotatedCorpus, row: Row) -> None:
    if _get_optional_field(row, "persona") is not None:
        _add_character(corpus, row)
    elif _get_optional_field(row, "sentence1") is None:
        raise InputError('a row needs "persona" (a character) or "sentence1" (Dialogue NLI)')
    elif (pair := parse_dnli_row(row)) is None:
        corpus.rows_without_triples += 1
    elif pair.dtype == "numerics":
        corpus.sentences.append(pair.first)  # the second is synthetic: a numeric variant
    else:
        corpus.sentences += [pair.first, pair.second]
        if pair.dtype.startswith("personapairing") and pair.first.triple and pair.second.triple:
            corpus.personas.append((pair.first.triple, pair.second.triple))


def _add_character(corpus: AnnotatedCorpus, row: Row) -> None:
    partner_facts, character_facts = (
        _parse_facts(_get_optional_field(row, name), name)
        for name in ("partner_persona", "persona")
    )
    corpus.add_persona(partner_facts)
    corpus.add_persona(character_facts)
    for dialogue in require_list(
        _get_optional_field(row, "dialogues") or [], "dialogues", limits.CANDIDATES
    ):
        turns: list[Utterance] = []
        for item in require_list(dialogue, "a dialogue", limits.HISTORY_TURNS):
            turns += _parse_turn(item, turns[-1].speaker if turns else CHARACTER)
        corpus.dialogues.append(AnnotatedDialogue((partner_facts, character_facts), tuple(turns)))


def _parse_facts(items: object, field_name: str) -> Facts:
    facts = []
    for fact in require_list(items or [], field_name, limits.PERSONA_FACTS):
        if not isinstance(fact, dict):
            raise InputError(
                'a fact needs its triple: {"text": "I have a dog.", "triple": ["i", "have_pet", '
                '"dog"]}'
            )
        facts.append(
            AnnotatedSentence(
                _parse_sentence(get_field(fact, "text")),
                Triple.parse(get_field(fact, "triple")),
                True,
            )
        )
    return tuple(facts)


def _parse_turn(item: object, previous_speaker: int) -> list[Utterance]:
    if not isinstance(item, dict):
        return [Utterance(_parse_sentence(item), 1 - previous_speaker, None)]
    raw_triple = _get_optional_field(item, "triple")
    triples = None if raw_triple is None else tuple(filter(None, [Triple.parse(raw_triple)]))
    return [
        Utterance(
            _parse_sentence(turn.text), CHARACTER if turn.speaker == "bot" else PARTNER, triples
        )
        for turn in parse_history([item])
    ]


def _add_personachat(corpus: AnnotatedCorpus, path: Path) -> None:
    """Add the dialogues of the PersonaChat text file `path` to `corpus`.

    Each dialogue has persona lines, then numbered turns. The partner has the odd numbers.
    """
    blocks: list[tuple[list[AnnotatedSentence], list[AnnotatedSentence], list[Utterance]]] = []
    previous_number = 0
    for line_number, line in read_lines(path):
        if not line.strip():
            continue
        with annotate_error_location(path, line_number):
            first_cell, *cells = [cell.strip() for cell in line.strip().split("\t")]
            turn_number = (
                int(first_cell) if first_cell.isdecimal() and len(first_cell) < 10 and cells else 0
            )
            if not blocks or (previous_number and turn_number <= previous_number):
                blocks.append(([], [], []))
            previous_number = turn_number
            partner_facts, character_facts, turns = blocks[-1]
            if turn_number and cells[0] != SILENCE:
                speaker = PARTNER if turn_number % 2 else CHARACTER
                turns.append(
                    Utterance(_parse_sentence(cells[0]), speaker, _parse_triple_literals(cells[1:]))
                )
            elif not turn_number:
                _add_fact(first_cell, _parse_triple_literals(cells), partner_facts, character_facts)
    is_labelled = any(turn.triples for *_, turns in blocks for turn in turns)
    for partner_facts, character_facts, turns in blocks:
        corpus.add_persona(tuple(partner_facts))
        corpus.add_persona(tuple(character_facts))
        utterances = turns if is_labelled else [replace(turn, triples=None) for turn in turns]
        corpus.dialogues.append(
            AnnotatedDialogue((tuple(partner_facts), tuple(character_facts)), tuple(utterances))
        )


def _add_fact(
    line: str,
    triples: tuple[Triple, ...],
    partner_facts: list[AnnotatedSentence],
    character_facts: list[AnnotatedSentence],
) -> None:
    for prefix, facts in ((PARTNER_PERSONA, partner_facts), (BOT_PERSONA, character_facts)):
        if line.lower().startswith(prefix):
            text = _parse_sentence(line[len(prefix) :])
            facts += [AnnotatedSentence(text, triple, True) for triple in triples or [None]]
            return
    raise InputError(
        f'expected "{BOT_PERSONA}", "{PARTNER_PERSONA}", or a number, a tab and an utterance'
    )


def _parse_triple_literals(cells: Iterable[str]) -> tuple[Triple, ...]:
    try:
        values = [ast.literal_eval(cell) for cell in cells if cell]
    except ValueError, TypeError, SyntaxError, RecursionError, MemoryError:
        raise InputError(
            "expected a triple after the tab, such as ['i', 'have_pet', 'dog']"
        ) from None
    return tuple(filter(None, map(Triple.parse, values)))
