"""Rescore the top candidates with a model that reads each one together with the dialogue."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from incharacter.agents.ranker import Ranker
from incharacter.agents.reasoner import Reasoner
from incharacter.agents.rerank import sort_candidates
from incharacter.core.dialogue import Candidate, Persona, Turn, get_last_message
from incharacter.nli.entailment import EntailmentJudge
from incharacter.zoo.registry import resolve_model

_RESCORED_COUNT = 4
_JUDGE_WEIGHT = 0.5  # the judge and the ranker read the same text, so their scores correlate


def resolve_judge_kind(name: str | Path) -> str | None:
    """Return the model kind of the judge `name` without loading it, or None for "none".

    Raise ModelError if `name` is neither a coherence model nor a reasoner.
    """
    return None if name == "none" else resolve_model(name, "coherence", "reasoner").kind


def load_judge(name: str | Path | None) -> Ranker | None:
    """Load the reasoner or coherence model `name`. Return None for None or "none"."""
    if name is None or (kind := resolve_judge_kind(name)) is None:
        return None
    return Reasoner.load(name) if kind == "reasoner" else EntailmentJudge.load(name)


def rescore_top_candidates(
    judge: Ranker | None, ranked: Sequence[Candidate], persona: Persona, history: Sequence[Turn]
) -> list[Candidate]:
    """Add `judge`'s weighted log-odds to the top of `ranked`, and return it sorted again.

    `persona` and `history` are passed to `judge`. The other candidates get the smallest of those
    bonuses, so that they stay below the rescored ones.
    """
    if judge is None or not ranked or not get_last_message(history).strip():
        return list(ranked)
    bonuses = (
        _JUDGE_WEIGHT
        * judge.score(persona, history, [candidate.text for candidate in ranked[:_RESCORED_COUNT]])
    ).tolist()
    bonuses += [min(bonuses)] * (len(ranked) - len(bonuses))
    return sort_candidates(
        replace(candidate, score=candidate.score + bonus)
        for candidate, bonus in zip(ranked, bonuses, strict=True)
    )
