"""The persona's own facts as candidates, so that a new persona answers questions about itself."""

import re
from collections.abc import Sequence

from incharacter.core.dialogue import Persona, Turn, get_last_message, get_speaker_texts
from incharacter.core.text import is_question, normalize_text
from incharacter.retrieval.similarity_index import SIMILARITY_WEIGHT, SimilarityIndex
from incharacter.retrieval.source import Proposal

_FOLLOW_UP_QUESTIONS = (
    "What about you?",
    "",
    "How about you?",
    "And you?",
    "",
    "How about yourself?",
)
_REPEAT_PREFIXES = (
    "Like I said:",
    "As I mentioned:",
    "Same answer as before!",
    "Once more:",
    "Still true:",
)
_REPEAT_INTERJECTIONS = (
    "",
    "You do like that question.",
    "Is this a test?",
    "Here we go again!",
    "Ha, again?",
)
_INFORMATION_REQUEST = re.compile(
    r"\bme\b.*\byou(?:r|rs|rself)?\b", re.I
)  # "Tell me about your dogs."
_PARTNER_SELF_DISCLOSURE = re.compile(
    r"\b(?:I|my|mine)\b|(?:about|and|,) (?:you|yourself|yours)\?", re.I
)
_INTRODUCTION_REQUEST, _INTRODUCTION_COSINE, _INTRODUCTION_BONUS = (
    "Tell me about yourself.",
    0.7,
    12.0,
)
# A fact's bonus increases with its similarity to the message. Tuned on `chat-valid`.
_FACT_WEIGHT, _FACT_COSINE, _BANK_COSINE_OFFSET, _MIN_BANK_COSINE = 18.0, 0.3, 0.75, 0.6


class PersonaSource:
    """Propose persona facts, with a bonus from `similarity_index` for relevance to the message."""

    def __init__(self, similarity_index: SimilarityIndex) -> None:
        self._similarity_index = similarity_index

    def propose(self, persona: Persona, history: Sequence[Turn]) -> list[Proposal]:
        """Return a proposal for each fact of `persona`.

        A fact that the bot has stated in `history` is proposed only for a question or request.
        """
        message, bot_texts = (
            normalize_text(get_last_message(history)),
            get_speaker_texts("bot", history),
        )
        is_request = is_question(message) or bool(_INFORMATION_REQUEST.search(message))
        transcript = "\n".join(bot_texts)
        # Omit the follow-up if the partner has answered it, and on some turns for variety.
        add_follow_up = is_request and not _PARTNER_SELF_DISCLOSURE.search(message)
        follow_up = (
            _FOLLOW_UP_QUESTIONS[len(bot_texts) % len(_FOLLOW_UP_QUESTIONS)]
            if add_follow_up
            else ""
        )
        claims = list(dict.fromkeys(claim.text for claim in persona.claims if claim.is_certain))
        introduction_cosine, *cosines = self._similarity_index.compute_text_similarities(
            message, [_INTRODUCTION_REQUEST, *claims]
        )
        # Match the bank's paraphrase bonus, so that a generic bank reply can't outrank a fact.
        bank_bonus = SIMILARITY_WEIGHT * (
            max(
                _MIN_BANK_COSINE,
                *self._similarity_index.compute_bank_similarities(message, 1).values(),
            )
            - _BANK_COSINE_OFFSET
        )
        proposals, unstated_claims = [], []
        for claim, cosine in zip(claims, cosines, strict=True):
            bonus = bank_bonus + _FACT_WEIGHT * (cosine - _FACT_COSINE)
            if not (mention_count := transcript.count(claim)):
                unstated_claims.append(claim)
                proposals.append(Proposal(f"{claim} {follow_up}".strip(), claim, "persona", bonus))
            elif is_request:
                proposals.append(
                    Proposal(
                        f"{_format_repeat_prefix(mention_count)} {claim}", claim, "persona", bonus
                    )
                )
        if is_request and unstated_claims and introduction_cosine > _INTRODUCTION_COSINE:
            introduction = " ".join([*unstated_claims[:3], follow_up]).strip()
            proposals.append(
                Proposal(introduction, unstated_claims[0], "persona", _INTRODUCTION_BONUS)
            )
        return proposals


def _format_repeat_prefix(mention_count: int) -> str:
    cycle, index = divmod(mention_count - 1, len(_REPEAT_PREFIXES))
    interjection = _REPEAT_INTERJECTIONS[cycle % len(_REPEAT_INTERJECTIONS)]
    return f"{interjection} {_REPEAT_PREFIXES[index]}".strip()
