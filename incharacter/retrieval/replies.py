"""The bank's replies as candidates."""

from collections.abc import Sequence
from functools import lru_cache

from incharacter.core.dialogue import Persona, Turn, get_last_message, get_speaker_texts
from incharacter.core.text import is_question, normalize_text, split_sentences, split_words
from incharacter.retrieval.index import BankIndex
from incharacter.retrieval.similarity_index import SIMILARITY_WEIGHT, SimilarityIndex
from incharacter.retrieval.source import Proposal

_PARAPHRASE_COUNT = 20
_PARAPHRASE_COSINE = 0.7  # a reply gets a bonus if its message is more similar than this
_CERTAIN_COSINE = 0.93
_MAX_FORMULA_WORDS = 2  # "thank you" is not about the bot


class BankSource:
    """Propose the replies of `bank` whose exchanges are similar to the message."""

    def __init__(self, bank: BankIndex, similarity_index: SimilarityIndex) -> None:
        self.bank, self.similarity_index = bank, similarity_index

    def propose(self, persona: Persona, history: Sequence[Turn]) -> list[Proposal]:
        """Return replies for the last message of `history`. `persona` is ignored.

        Replies that repeat a sentence of the bot's are excluded.
        """
        message = get_last_message(history)
        used_keys = {
            key
            for text in get_speaker_texts("bot", history)
            for key in _compute_repetition_keys(text)
        }
        cosines = self.similarity_index.compute_bank_similarities(
            message, _PARAPHRASE_COUNT, self.bank.search(message).rows
        )
        # Rows are in ascending order, so a reply of several exchanges keeps its highest cosine.
        replies = {
            self.bank.exchanges[row].reply: cosines[row]
            for row in sorted(cosines, key=cosines.__getitem__)
        }
        is_self_contained = _is_self_contained(history)
        return [
            Proposal(
                reply,
                reply,
                "bank",
                SIMILARITY_WEIGHT * (cosine - _PARAPHRASE_COSINE),
                is_certain=is_self_contained and cosine >= _CERTAIN_COSINE,
            )
            for reply, cosine in replies.items()
            if used_keys.isdisjoint(_compute_repetition_keys(reply))
        ]

    def clear_cache(self) -> None:
        """Discard the cached search results and embeddings."""
        self.bank.clear_cache()
        self.similarity_index.encoder.clear_cache()


def _is_self_contained(history: Sequence[Turn]) -> bool:
    """Return whether the last message is not a question, an answer or a remark about the bot."""
    words = split_words(normalize_text(get_last_message(history)))
    is_about_bot = len(words) > _MAX_FORMULA_WORDS and any(w.startswith("you") for w in words)
    return not (is_about_bot or any(is_question(turn.text) for turn in history[-2:]))


@lru_cache(maxsize=8192)
def _compute_repetition_keys(text: str) -> frozenset[str]:
    """Return the normalised `text` and each of its sentences that has more than three words."""
    parts = (split_words(sentence) for sentence in split_sentences(normalize_text(text)))
    return frozenset([normalize_text(text), *(" ".join(part) for part in parts if len(part) > 3)])
