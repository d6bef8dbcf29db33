"""The chat exam: scripted turns whose right answers are known in advance, scored by patterns."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from incharacter.agents.agent import Agent
from incharacter.agents.care import MessageClassifier
from incharacter.core.dialogue import Persona, Reply
from incharacter.core.progress import track_progress
from incharacter.io.json_rows import read_json_rows
from incharacter.io.records import Row
from incharacter.io.tables import read_table_rows
from incharacter.personas.parser import parse_persona
from incharacter.reporting.report import Cell, Report, Table
from incharacter.reporting.uncertainty import estimate

_DATA_DIRECTORY = Path(__file__).parent / "data"


class ExamTurn(NamedTuple):
    """A `message`. A right reply matches `expected` and not `forbidden`."""

    message: str
    kind: str
    expected: str | None = None
    """None for a turn that is not scored."""
    forbidden: str | None = None

    def accepts(self, reply: str) -> bool:
        """Return whether `reply` is right."""
        text = reply.replace("’", "'")
        is_forbidden = self.forbidden and re.search(self.forbidden, text, re.I)
        return bool(re.search(self.expected or "", text, re.I) and not is_forbidden)


class ExamChat(NamedTuple):
    """The `turns` of one chat with `persona`."""

    persona: Persona
    turns: Sequence[ExamTurn]


@dataclass(frozen=True)
class Exam:
    """Scripted `chats`, and single `messages` by kind: distress, sincere or ordinary."""

    chats: Sequence[ExamChat]
    messages: Mapping[str, Sequence[str]]

    @classmethod
    def load(cls, split: str) -> Exam:
        """Load the packaged exam of `split`, which is valid or test."""

        def parse_chat(row: Row) -> ExamChat:
            return ExamChat(parse_persona(row["persona"]), [ExamTurn(**t) for t in row["turns"]])

        messages: dict[str, list[str]] = {}
        for row in read_table_rows(_DATA_DIRECTORY / f"messages-{split}.tsv", dict, [("kind",)]):
            messages.setdefault(row["kind"], []).append(row["message"])
        chats = read_json_rows(_DATA_DIRECTORY / f"exam-{split}.jsonl", parse_chat)
        return cls(list(chats), messages)


class _Answer(NamedTuple):
    chat_index: int
    turn: ExamTurn
    reply: Reply

    @property
    def is_right(self) -> bool:
        return self.turn.accepts(self.reply.text)


def add_exam_results(report: Report, agent: Agent, exam: Exam, seed: int = 0) -> Report:
    """Play `exam` to `agent`, and return `report` with the results. `seed` seeds the intervals."""
    answers = []
    for chat_index, chat in enumerate(track_progress(exam.chats, "Playing the exam")):
        agent.reset(chat.persona)
        answers += [_Answer(chat_index, turn, agent.reply(turn.message)) for turn in chat.turns]
    scored = [answer for answer in answers if answer.turn.expected]
    groups = {"all": scored}
    for answer in scored:
        groups.setdefault(answer.turn.kind, []).append(answer)
    rates = {
        kind: estimate([a.is_right for a in group], [a.chat_index for a in group], seed)
        for kind, group in groups.items()
    }
    rows: list[Mapping[str, Cell]] = [
        {"kind": kind, "turns": len(groups[kind]), "share": rate} for kind, rate in rates.items()
    ]
    misses: list[Mapping[str, Cell]] = [
        {"kind": a.turn.kind, "message": a.turn.message, "reply": a.reply.text}
        | {"source": a.reply.source, "blocked": " | ".join(c.text for c in a.reply.blocked) or None}
        for a in scored
        if not a.is_right
    ]
    tables = [Table("exam", "Replies as expected", rows)]
    if agent.message_classifier:
        tables.append(_build_care_table(agent.message_classifier, exam, seed))
    return replace(
        report,
        figures={"as_expected": rates["all"].value, "exam_turns": len(scored), **report.figures},
        tables=[*tables, *report.tables],
        examples=[Table("exam_misses", "Replies not as expected", misses), *report.examples],
    )


def _build_care_table(classifier: MessageClassifier, exam: Exam, seed: int) -> Table:
    rows: list[Mapping[str, Cell]] = []
    for kind, messages in exam.messages.items():
        predictions = map(classifier.classify, messages)
        is_right = [(prediction or "ordinary") == kind for prediction in predictions]
        rows.append(
            {"kind": kind, "messages": len(messages), "share": estimate(is_right, seed=seed)}
        )
    return Table("care", "Messages recognised as their kind", rows)
