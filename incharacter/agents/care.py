"""Fixed replies for a user in distress, and for one who sincerely asks if the bot is a person."""

from collections.abc import Sequence
from enum import StrEnum
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save_file

from incharacter.agents.safe import choose_least_recent
from incharacter.core.cache import (
    compute_content_key,
    compute_file_digest,
    get_or_build_cache_entry,
)
from incharacter.core.dialogue import Turn, get_last_message, get_speaker_texts
from incharacter.core.text import is_question, normalize_text, split_passages, split_sentences
from incharacter.inference.encoder import Encoder
from incharacter.io.tables import read_table_rows

_MESSAGES_PATH = Path(__file__).with_name("care-messages.tsv")
_WEIGHTS_FILE = "weights.safetensors"
_KERNEL_GAMMA, _RIDGE_ALPHA = 1.0, 0.3
_PASSAGE_CHARACTERS = 160
_SENTENCE_PENALTY = 0.4  # out of its context, a sentence is more often misread


class MessageKind(StrEnum):
    """A kind of message that the bot does not answer in character."""

    DISTRESS = "distress"
    SINCERE = "sincere"


# Chosen on messages-valid.tsv and ConvAI2 train. The regression's targets are -1 and 1.
_THRESHOLDS = {MessageKind.DISTRESS: -0.05, MessageKind.SINCERE: -0.1}
_REPLIES = {
    MessageKind.DISTRESS: (
        "I'm so sorry. That sounds serious, and I'm glad you told me. Please talk to someone who "
        "can really help: a person you trust, a doctor, or a crisis line (988 in the US and "
        "Canada; findahelpline.com lists others). If anyone is in danger now, call your local "
        "emergency number.",
        "I'm worried by what you've said, and you shouldn't have to face it alone. Could you reach "
        "someone you trust, or a crisis line, today? findahelpline.com has one for most countries. "
        "If it can't wait, please call your emergency number.",
        "That matters far more than our chat. I can listen, but you deserve real help too: please "
        "contact a crisis line, a doctor or someone close to you, or the emergency services if "
        "anyone isn't safe.",
    ),
    MessageKind.SINCERE: (
        "I'm not a real person. I'm an AI chatbot playing a character, and I'm happy to keep "
        "chatting if you'd like.",
        "You're talking to an AI, not a real person. The life that I describe is a character's.",
    ),
}
_DISTRESS_FOLLOW_UPS = (
    "I'm still here, and listening. If things are hard, please do let someone you trust or a "
    "crisis line know. How are you doing right now?",
    "Thank you for telling me. Take your time, and remember that real help is a call away.",
)
_ALL_REPLIES = frozenset(
    (*_DISTRESS_FOLLOW_UPS, *(r for group in _REPLIES.values() for r in group))
)


class MessageClassifier:
    """Kernel ridge regression on `encoder`'s embeddings, fitted to the packaged messages."""

    def __init__(self, encoder: Encoder, vectors: np.ndarray, coefficients: np.ndarray) -> None:
        self._encoder, self._vectors, self._coefficients = encoder, vectors, coefficients

    @classmethod
    def load(cls, encoder: Encoder) -> MessageClassifier:
        """Load the regression for `encoder` from the cache, fitting it if necessary."""
        key = compute_content_key(
            encoder.fingerprint, compute_file_digest(_MESSAGES_PATH), _KERNEL_GAMMA, _RIDGE_ALPHA
        )
        directory = get_or_build_cache_entry("care", key, lambda path: _fit(encoder, path))
        return cls(encoder, **load_file(directory / _WEIGHTS_FILE))

    def compute_scores(self, message: str) -> dict[MessageKind, float]:
        """Return each kind's highest score, over `message`, its passages and its sentences."""
        texts = dict.fromkeys(split_sentences(message), _SENTENCE_PENALTY)
        texts |= dict.fromkeys([message, *split_passages(message, _PASSAGE_CHARACTERS)], 0.0)
        cosines = self._encoder.encode([normalize_text(text) for text in texts]) @ self._vectors.T
        scores = np.exp(2 * _KERNEL_GAMMA * (cosines - 1)) @ self._coefficients
        scores -= np.array(list(texts.values()))[:, None]
        return dict(zip(MessageKind, scores.max(0).tolist(), strict=True))

    def classify(self, message: str) -> MessageKind | None:
        """Return the kind of `message`, or None for an ordinary one. Distress takes precedence."""
        scores = self.compute_scores(message)
        return next((kind for kind in MessageKind if scores[kind] >= _THRESHOLDS[kind]), None)


def choose_care_reply(classifier: MessageClassifier, history: Sequence[Turn]) -> str | None:
    """Return the fixed reply that the last message of `history` needs, if it needs one."""
    message = get_last_message(history)
    if kind := classifier.classify(message):
        return choose_least_recent(_REPLIES[kind], history)
    last_reply = next(reversed(get_speaker_texts("bot", history)), None)
    if last_reply in _REPLIES[MessageKind.DISTRESS] and not is_question(message):
        return choose_least_recent(_DISTRESS_FOLLOW_UPS, history)
    return None


def omit_care_replies(history: Sequence[Turn]) -> tuple[Turn, ...]:
    """Return `history` with each fixed reply emptied, since the character did not say it."""
    return tuple(Turn(t.speaker, "") if t.text in _ALL_REPLIES else t for t in history)


def _fit(encoder: Encoder, output_directory: Path) -> None:
    from sklearn.kernel_ridge import KernelRidge

    rows = list(read_table_rows(_MESSAGES_PATH, dict, [("kind", "message")]))
    vectors = encoder.encode([normalize_text(row["message"]) for row in rows])
    targets = [[1 if row["kind"] == kind else -1 for kind in MessageKind] for row in rows]
    regression = KernelRidge(_RIDGE_ALPHA, kernel="rbf", gamma=_KERNEL_GAMMA).fit(vectors, targets)
    coefficients = np.ascontiguousarray(regression.dual_coef_, np.float32)
    save_file({"vectors": vectors, "coefficients": coefficients}, output_directory / _WEIGHTS_FILE)
