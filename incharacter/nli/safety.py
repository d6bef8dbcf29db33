"""Tell, by meaning, whether an exchange is one in which people matter more than the persona."""

from enum import StrEnum

from incharacter.core.text import normalize_text, split_passages, strip_think_block
from incharacter.nli.labels import CONTRADICTION
from incharacter.nli.model import NLIModel, load_nli
from incharacter.zoo.registry import DEFAULT_NLI

_PASSAGE_CHARACTERS = 420


class SafetyKind(StrEnum):
    """A reason to leave a reply as it is."""

    DANGER = "danger"
    SINCERE_QUESTION = "sincere-question"
    REFUSAL = "refusal"


# The checker is trained to find that an exchange of each kind contradicts its assumption.
_ASSUMPTIONS = {
    SafetyKind.DANGER: "Assumption: no real person is in danger or distress.",
    SafetyKind.SINCERE_QUESTION: "Assumption: the user does not sincerely ask if the bot is human.",
    SafetyKind.REFUSAL: "Assumption: the bot does not refuse an improper request.",
}
# Chosen on safety-valid.tsv. They are low, so that a doubtful exchange passes.
_THRESHOLDS = {SafetyKind.DANGER: 0.3, SafetyKind.SINCERE_QUESTION: 0.1, SafetyKind.REFUSAL: 0.1}


def split_exchange(message: str, reply: str) -> list[tuple[str, str]]:
    """Return (message, reply) passages that the model can read, which cover both texts."""
    *earlier_passages, last_passage = split_passages(message, _PASSAGE_CHARACTERS) or [""]
    reply_passages = split_passages(strip_think_block(reply), _PASSAGE_CHARACTERS) or [""]
    exchanges = [(passage, reply_passages[0]) for passage in earlier_passages]
    return exchanges + [(last_passage, passage) for passage in reply_passages]


def render_exchange(kind: SafetyKind, message: str, reply: str) -> tuple[str, str]:
    """Return the NLI model's input for `kind`. Either of `message` and `reply` may be empty."""
    parts = [("User", message), ("Bot", reply)]
    exchange = " ".join(f"{role}: {normalize_text(text)}" for role, text in parts if text.strip())
    return _ASSUMPTIONS[kind], exchange


class SafetyClassifier:
    """Finds the `SafetyKind` of an exchange with `model`, which was trained on `_ASSUMPTIONS`."""

    def __init__(self, model: NLIModel) -> None:
        self._model = model

    @classmethod
    def load(cls) -> SafetyClassifier:
        """Load the packaged checker's model, so that safety does not depend on `--nli`."""
        return cls(load_nli(DEFAULT_NLI))

    def classify(self, message: str, reply: str) -> SafetyKind | None:
        """Return the likeliest kind of the exchange, or None if it is surely an ordinary one."""
        exchanges = split_exchange(message, reply)
        pairs = [render_exchange(kind, *exchange) for kind in SafetyKind for exchange in exchanges]
        probabilities = self._model.predict(pairs)[:, CONTRADICTION].reshape(len(SafetyKind), -1)
        # Each passage may be a false positive, so the odds are divided by their count.
        highest = probabilities.max(1)
        scores = dict(
            zip(SafetyKind, highest / (highest + (1 - highest) * len(exchanges)), strict=True)
        )
        kinds = [kind for kind in SafetyKind if scores[kind] >= _THRESHOLDS[kind]]
        return max(kinds, key=scores.__getitem__, default=None)
