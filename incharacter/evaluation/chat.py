"""The chat benchmark: answers to direct questions, and the fallback rate in small talk."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path
from typing import NamedTuple

from incharacter.agents.agent import Agent
from incharacter.core.cache import compute_file_digest
from incharacter.core.dialogue import Persona, Reply
from incharacter.core.progress import track_progress
from incharacter.evaluation.report import build_benchmark_report
from incharacter.personas.parser import parse_persona
from incharacter.reporting.provenance import describe_checker, describe_component
from incharacter.reporting.report import Cell, Chart, Report, Table
from incharacter.reporting.uncertainty import INTERVAL_NOTE, estimate

_DATA_DIRECTORY = Path(__file__).parent / "data"


class Script(NamedTuple):
    """The partner's `messages` in one chat with `persona`."""

    persona: Persona
    messages: Sequence[str]
    answers: Sequence[str] = ()
    """For direct questions, the fact that answers each."""


@dataclass(frozen=True)
class ChatSet:
    """The packaged scripts: `interviews` of direct questions, and `small_talk`."""

    name: str
    checksum: str
    interviews: Sequence[Script]
    small_talk: Sequence[Script]

    @classmethod
    def load(cls, split: str) -> ChatSet:
        """Load the packaged scripts of `split`, which is valid or test."""
        path = _DATA_DIRECTORY / f"chat-{split}.json"
        document = json.loads(path.read_bytes())
        interviews = [
            Script(
                parse_persona(row["persona"]),
                [entry["question"] for entry in row["questions"]],
                [row["persona"][entry["fact"]] for entry in row["questions"]],
            )
            for row in document["personas"]
        ]
        script_pairs = zip(document["small_talk"], cycle(interviews))
        small_talk = [Script(interview.persona, messages) for messages, interview in script_pairs]
        return cls(path.stem, compute_file_digest(path), interviews, small_talk)


class _Exchange(NamedTuple):
    chat_index: int
    persona: Persona
    message: str
    reply: Reply


def build_chat_report(agent: Agent, chats: ChatSet, seed: int = 0) -> Report:
    """Run `agent` on `chats` and return the report. `seed` seeds the intervals."""
    question_exchanges, small_talk_exchanges = (
        _run_scripts(agent, chats.interviews),
        _run_scripts(agent, chats.small_talk),
    )
    facts = [fact for script in chats.interviews for fact in script.answers]
    correct = [
        _contains_fact(exchange, fact)
        for exchange, fact in zip(question_exchanges, facts, strict=True)
    ]
    is_fallback = [exchange.reply.fallback for exchange in small_talk_exchanges]
    correct_rate = estimate(correct, [exchange.chat_index for exchange in question_exchanges], seed)
    fallback_rate = estimate(
        is_fallback, [exchange.chat_index for exchange in small_talk_exchanges], seed
    )
    labels = ["direct questions answered with the right fact", "safe replies in small talk"]
    rows: list[Mapping[str, Cell]] = [
        {"measure": label, "turns": len(turns), "share": share}
        for label, turns, share in zip(
            labels,
            (question_exchanges, small_talk_exchanges),
            (correct_rate, fallback_rate),
            strict=True,
        )
    ]
    misses = [
        {"question": e.message, "fact": fact, "reply": e.reply.text} | _format_blocked_cell(e.reply)
        for e, fact, hit in zip(question_exchanges, facts, correct, strict=True)
        if not hit
    ]
    fallbacks = [
        {"message": e.message, "reply": e.reply.text} | _format_blocked_cell(e.reply)
        for e in small_talk_exchanges
        if e.reply.fallback
    ]
    models = {"ranker": describe_component(agent.ranker)}
    models |= describe_checker(agent.checker) if agent.checker else {}
    return build_benchmark_report(
        "Chat",
        {"right_fact": correct_rate.value, "safe_replies": fallback_rate.value}
        | {"questions": len(question_exchanges), "small_talk_turns": len(small_talk_exchanges)},
        [Table("shares", "Retrieval alone", rows)],
        [
            Chart(
                "chat",
                "Chat",
                labels,
                {"": [correct_rate, fallback_rate]},
                y_label="share of turns",
            )
        ],
        [
            Table("misses", "Questions not answered with the right fact", misses),
            Table("safe_replies", "Safe replies in small talk", fallbacks),
        ],
        data_provenance={"data": {chats.name: {"checksum": chats.checksum}}, "seed": seed},
        models=models,
        reranking=agent.reranking,
        notes=[
            f"Played {chats.name}, which is model-written: questions to {len(chats.interviews)} "
            f"personas, and {len(chats.small_talk)} chats of small talk.",
            f"{INTERVAL_NOTE}, over chats.",
        ],
    )


def _run_scripts(agent: Agent, scripts: Sequence[Script]) -> list[_Exchange]:
    exchanges = []
    for chat_index, (persona, messages, _) in enumerate(track_progress(scripts, "Chatting")):
        agent.reset(persona)
        exchanges += [_Exchange(chat_index, persona, text, agent.reply(text)) for text in messages]
    return exchanges


def _contains_fact(exchange: _Exchange, fact: str) -> bool:
    """Return whether the reply contains a claim of `fact` verbatim. A paraphrase is a miss."""
    claims = (claim.text for claim in exchange.persona.claims if claim.fact == fact)
    return any(claim in exchange.reply.text for claim in claims)


def _format_blocked_cell(reply: Reply) -> dict[str, Cell]:
    return {"blocked": " | ".join(candidate.text for candidate in reply.blocked) or None}
