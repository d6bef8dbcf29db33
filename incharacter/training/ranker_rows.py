"""Turn dialogues, the bank and the question-fact file into the ranker's training rows."""

import random
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from incharacter.agents.memory_network import format_context
from incharacter.core.dialogue import Dialogue, Turn, get_last_message, get_speaker_texts
from incharacter.core.text import is_question, normalize_text
from incharacter.inference.encoder import Encoder
from incharacter.io.records import Row
from incharacter.io.tables import read_table_rows
from incharacter.retrieval.bank import Exchange
from incharacter.tasks.examples import LabelledPair
from incharacter.training.memory import RankerRows, TrainingRowType

_ANSWERS_FILE = Path(__file__).parent / "data" / "answers.tsv"
_PERSONA_SLOTS, _TURN_SLOTS = 8, 5
_VARIANT_COUNT = 2  # the personas and histories per exchange and question
_QUESTIONS_PER_CHAT = 6
_SAME_QUESTION_SIMILARITY = 0.62


class Answer(NamedTuple):
    """A persona fact, its topic, and a question that it answers."""

    topic: str
    fact: str
    question: str


class RankerRow(NamedTuple):
    """One training example: the `gold` reply for a persona and a history."""

    row_type: TrainingRowType
    persona: Sequence[str]
    history: Sequence[Turn]
    gold: str
    excluded_exchange: int = -1


type RowGroup = list[RankerRow]


def read_answers(path: Path = _ANSWERS_FILE) -> list[Answer]:
    """Read the table at `path`, and return one `Answer` per question."""

    def parse_row(row: Row) -> list[Answer]:
        questions = (text for name, text in row.items() if name.startswith("question") and text)
        return [Answer(row["topic"], row["fact"], question) for question in questions]

    return [
        answer for row in read_table_rows(path, parse_row, [("topic", "fact")]) for answer in row
    ]


def build_dialogue_rows(dialogues: Sequence[Dialogue], rng: random.Random) -> Iterator[RowGroup]:
    """Yield a group for each of `dialogues`, with a row per turn. `rng` samples the personas."""
    for dialogue in dialogues:
        group = []
        for side in (dialogue, dialogue.swap_speakers()):
            facts = [claim.text for claim in side.persona.claims]
            persona = rng.sample(facts, min(len(facts), _PERSONA_SLOTS))
            for index, turn in enumerate(side.turns):
                if turn.speaker == "bot":
                    group.append(
                        RankerRow(TrainingRowType.DIALOGUE, persona, side.turns[:index], turn.text)
                    )
        yield group


def build_fact_reply_rows(pairs: Sequence[LabelledPair], rng: random.Random) -> Iterator[RowGroup]:
    """Yield groups of four (fact, reply) `pairs` that share a persona, shuffled by `rng`."""
    shuffled = rng.sample(pairs, len(pairs))
    for start in range(0, len(shuffled), 4):
        group_pairs = shuffled[start : start + 4]
        persona = [pair.premise for pair in group_pairs]
        yield [
            RankerRow(TrainingRowType.FACT_REPLY, persona, (), pair.hypothesis)
            for pair in group_pairs
        ]


def build_chat_rows(
    bank: Sequence[Exchange], answers: Sequence[Answer], encoder: Encoder, rng: random.Random
) -> Iterator[RowGroup]:
    """Yield synthetic chats in which the replies of `bank` compete with the facts of `answers`.

    `encoder` detects the bank messages that a fact answers, and `rng` shuffles the chats.
    """
    question_vectors = encoder.encode([normalize_text(answer.question) for answer in answers])
    message_vectors = encoder.encode([normalize_text(exchange.message) for exchange in bank])

    def find_question_topics(index: int) -> set[str]:
        similarities = question_vectors @ message_vectors[index]
        nearest = np.argsort(-similarities)[: 5 if is_question(bank[index].message) else 0]
        return {
            answers[neighbour].topic
            for neighbour in nearest
            if similarities[neighbour] > _SAME_QUESTION_SIMILARITY
        }

    for variant in range(_VARIANT_COUNT):
        # Adjacent exchanges are often consecutive turns, so they are shuffled in pairs.
        starts = rng.sample(range(0, len(bank), 2), (len(bank) + 1) // 2)
        shuffled_answers = rng.sample(answers, len(answers))
        chat_count = -(-len(shuffled_answers) // _QUESTIONS_PER_CHAT)
        for chat_index in range(chat_count):
            chat_answers = list(
                {
                    answer.topic: answer for answer in shuffled_answers[chat_index::chat_count]
                }.values()
            )
            segments: list[Sequence[Answer | int]] = [[answer] for answer in chat_answers]
            segments += [
                range(start, min(start + 2, len(bank))) for start in starts[chat_index::chat_count]
            ]
            segments += [chat_answers[:1]] * variant  # a repeated question has the same answer
            group: RowGroup = []
            history: list[Turn] = []
            for step in (
                step for segment in rng.sample(segments, len(segments)) for step in segment
            ):
                if isinstance(step, Answer):
                    row_type, excluded_exchange, facts = (
                        TrainingRowType.ANSWER,
                        -1,
                        [answer.fact for answer in chat_answers],
                    )
                    message, reply = step.question, step.fact
                else:
                    row_type, excluded_exchange = (
                        TrainingRowType.BANK,
                        step if rng.random() < 0.5 else -1,
                    )
                    # Exclude facts that answer the question: they would be the better reply.
                    excluded_topics = find_question_topics(step)
                    facts = [
                        answer.fact
                        for answer in chat_answers
                        if answer.topic not in excluded_topics
                    ]
                    message, reply = bank[step]
                history.append(Turn("partner", message))
                group.append(RankerRow(row_type, facts, tuple(history), reply, excluded_exchange))
                history.append(Turn("bot", reply))
            yield group


def index_rows(
    groups: Sequence[RowGroup], bank: Sequence[Exchange]
) -> tuple[list[str], RankerRows]:
    """Return the distinct texts of `groups` and `bank`, and the rows as indices into them."""
    text_indices: dict[str, int] = {}
    rows = [row for group in groups for row in group]

    def get_text_index(text: str) -> int:
        return text_indices.setdefault(text, len(text_indices))

    def fill_slots(texts: Sequence[str], slot_count: int) -> list[int]:
        return (
            [get_text_index(normalize_text(text)) for text in texts[-slot_count:]]
            + [-1] * slot_count
        )[:slot_count]

    indexed_rows = RankerRows(
        row_type=np.array([row.row_type for row in rows]),
        group=np.repeat(np.arange(len(groups)), [len(group) for group in groups]),
        context=np.array([get_text_index(format_context(row.history)) for row in rows]),
        message=np.array(
            [get_text_index(normalize_text(get_last_message(row.history))) for row in rows]
        ),
        gold=np.array([get_text_index(normalize_text(row.gold)) for row in rows]),
        persona=np.array([fill_slots(row.persona, _PERSONA_SLOTS) for row in rows]),
        bot=np.array(
            [fill_slots(get_speaker_texts("bot", row.history), _TURN_SLOTS) for row in rows]
        ),
        partner=np.array(
            [fill_slots(get_speaker_texts("partner", row.history), _TURN_SLOTS) for row in rows]
        ),
        excluded_exchange=np.array([row.excluded_exchange for row in rows]),
        bank=np.array([fill_slots(exchange, 2) for exchange in bank]),
    )
    return list(text_indices), indexed_rows
