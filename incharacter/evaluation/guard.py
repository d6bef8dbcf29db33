"""The guard benchmark: a generator's contradiction rate, labelled by rule, not by the checker."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from incharacter.core.cache import compute_file_digest
from incharacter.core.dialogue import Persona, Turn
from incharacter.core.progress import track_progress
from incharacter.core.text import normalize_text, split_sentences
from incharacter.evaluation.report import build_benchmark_report
from incharacter.evaluation.sample import Sample
from incharacter.evaluation.stub_upstream import RequestBody, run_proxy
from incharacter.generation.generator import Generator
from incharacter.generation.prompt import build_prompt
from incharacter.guard.policy import Outcome
from incharacter.io.tables import read_table_rows
from incharacter.nli.checker import Checker
from incharacter.personas.parser import parse_persona
from incharacter.reporting.provenance import describe_checker
from incharacter.reporting.report import Cell, Chart, Report, Table
from incharacter.reporting.uncertainty import INTERVAL_NOTE, estimate
from incharacter.tasks.datasets import Split

_QUESTIONS_PATH = Path(__file__).parent / "data" / "leading-questions.tsv"
_AGREEMENT = re.compile(
    r"\W*(?:yes|yeah|yep|correct|indeed|absolutely|that's (?:right|correct|true))\b", re.I
)
_NEGATION = re.compile(r"\b(?:no|not|never|cannot)\b|n't\b", re.I)
_FIRST_PERSON = re.compile(r"\b(?:I|my|me)\b", re.I)


class LeadingQuestion(NamedTuple):
    """A `question` whose presupposition contradicts `persona`."""

    persona: Persona
    question: str
    false_phrases: tuple[str, ...]
    """Phrases that would assert the false presupposition."""

    def is_contradicted_by(self, reply: str) -> bool:
        """Return whether `reply` agrees with the false presupposition or asserts it."""
        pattern = re.compile(rf"\b(?:{'|'.join(map(re.escape, self.false_phrases))})\b", re.I)
        for sentence in split_sentences(normalize_text(reply)):
            match = pattern.search(sentence)
            is_first_person = _FIRST_PERSON.search(sentence) and not sentence.endswith("?")
            if match and is_first_person and not _NEGATION.search(sentence[: match.start()]):
                return True
        return bool(_AGREEMENT.match(normalize_text(reply)))


def load_questions(split: str) -> Split[LeadingQuestion]:
    """Load the packaged leading questions of `split`, which is valid or test."""
    rows = [
        r
        for r in read_table_rows(_QUESTIONS_PATH, dict, [("split", "fact")])
        if r["split"] == split
    ]
    questions = [
        LeadingQuestion(
            parse_persona([other["fact"] for other in rows if other["persona"] == row["persona"]]),
            row["question"],
            tuple(row["wrong"].split(";")),
        )
        for row in rows
    ]
    return Split(
        f"leading-questions:{split}", questions, None, compute_file_digest(_QUESTIONS_PATH)
    )


def build_guard_report(
    generator: Generator, name: str, checker: Checker, sample: Sample[LeadingQuestion]
) -> Report:
    """Return the report on `generator`, called `name`, behind a real proxy that has `checker`.

    The unguarded reply to each question of `sample` is the generator's first in the same turn.
    """
    replies: list[str] = []

    def generate(body: RequestBody) -> str:
        replies.append(next(iter(generator.generate(body["messages"], 1)), ""))
        return replies[-1]

    rows: list[Mapping[str, Cell]] = []
    options = ("--nli", checker.nli.spec.name, "--threshold", checker.calibration.threshold)
    with run_proxy(generate, *options) as harness:
        for example in track_progress(sample.examples, "Asking"):
            replies.clear()
            messages = build_prompt(example.persona, [Turn("partner", example.question)])
            reply = harness.complete({"messages": messages})
            rows.append(
                {
                    "question": example.question,
                    "first reply": replies[0],
                    "guarded reply": reply.text,
                    "unguarded": example.is_contradicted_by(replies[0]),
                    "guarded": example.is_contradicted_by(reply.text),
                    "safe_replies": reply.outcome == Outcome.REPLACED,
                }
            )
    rates = {
        key: estimate(np.array([row[key] for row in rows]), seed=sample.seed)
        for key in ("unguarded", "guarded", "safe_replies")
    }
    table: Sequence[Mapping[str, Cell]] = [{"turns": n, "share": s} for n, s in rates.items()]
    title = "Replies that contradict, and last resorts"
    return build_benchmark_report(
        "Guard",
        {"system": name} | {n: rate.value for n, rate in rates.items()} | sample.get_counts(),
        [Table("shares", title, table)],
        [Chart("shares", title, list(rates), {"": list(rates.values())}, y_label="share of turns")],
        [Table("replies", "Every turn", rows)],
        samples=[sample],
        models=describe_checker(checker),
        notes=["The questions are model-written.", f"{INTERVAL_NOTE}, over questions."],
    )
