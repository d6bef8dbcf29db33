"""The NLI models and the checker as ParlAI agents, for Dialogue NLI and DECODE."""

from collections.abc import Sequence
from typing import Any

from parlai.core.agents import Agent as ParlaiAgent
from parlai.core.message import Message
from parlai.core.opt import Opt
from parlai.core.params import ParlaiParser

from incharacter.conversations.parlai_text import (
    CONSISTENT,
    CONTRADICTS,
    HYPOTHESIS,
    PREMISE,
    parse_observation,
)
from incharacter.core.errors import InputError
from incharacter.core.validation import require_text
from incharacter.nli.checker import Case, Checker
from incharacter.nli.labels import LABELS
from incharacter.nli.model import load_nli
from incharacter.zoo.registry import DEFAULT_NLI


class _Classifier(ParlaiAgent):
    """A stateless agent that answers each message with its labels, most probable first."""

    @classmethod
    def add_cmdline_args(cls, parser: ParlaiParser, partial_opt: Opt | None = None) -> ParlaiParser:
        """Add this agent's options to `parser`. `partial_opt` is unused."""
        parser.add_argument_group("incharacter classifier").add_argument(
            "--nli", default=DEFAULT_NLI, help="A zoo name, a Hugging Face id or a directory."
        )
        return parser

    def __init__(self, opt: Opt, shared: dict[str, Any] | None = None) -> None:
        super().__init__(opt, shared)
        self.id = type(self).__name__.removesuffix("Agent")
        self.model = shared["model"] if shared else self._load_model(opt.get("nli", DEFAULT_NLI))

    def share(self) -> dict[str, Any]:
        """Return the state that clones share, including the loaded model."""
        return {**super().share(), "model": self.model}

    def act(self) -> Message:
        """Classify the last observation."""
        return self.batch_act([self.observation or {}])[0]

    def batch_act(self, observations: Sequence[Message]) -> list[Message]:
        """Classify the text of each of `observations`."""
        replies = [Message(id=self.id, episode_done=False) for _ in observations]
        texts = {
            index: require_text(observation["text"], "the message")
            for index, observation in enumerate(observations)
            if "text" in observation
        }
        if texts:
            for index, labels in zip(
                texts, self._classify_texts(list(texts.values())), strict=True
            ):
                replies[index].update(text=labels[0], text_candidates=labels)
        return replies

    def _load_model(self, name: str) -> Any:
        raise NotImplementedError

    def _classify_texts(self, texts: list[str]) -> list[list[str]]:
        raise NotImplementedError


class NliAgent(_Classifier):
    """Classify a premise line and a hypothesis line, in the format of ParlAI's NLI tasks."""

    def _load_model(self, name: str) -> Any:
        return load_nli(name)

    def _classify_texts(self, texts: list[str]) -> list[list[str]]:
        probabilities = self.model.predict([_parse_pair(text) for text in texts])
        return [[LABELS[column] for column in (-row).argsort()] for row in probabilities]


class CheckerAgent(_Classifier):
    """Classify whether a dialogue's last line contradicts its speaker. Each line is a turn."""

    def _load_model(self, name: str) -> Any:
        return Checker.load(name)

    def _classify_texts(self, texts: list[str]) -> list[list[str]]:
        cases = [
            Case.of(lines[-1] if lines else "", facts, lines[:-1])
            for facts, lines in map(parse_observation, texts)
        ]
        return [
            [CONTRADICTS, CONSISTENT] if verdict.flagged else [CONSISTENT, CONTRADICTS]
            for verdict in self.model.check_many(cases, locate=False)
        ]


def _parse_pair(text: str) -> tuple[str, str]:
    lines = parse_observation(text).lines
    if len(lines) != 2:
        raise InputError(
            f"the NLI agent reads two lines, a premise and a hypothesis, and got {len(lines)}. "
            "Use it with an NLI task, such as -t dnli."
        )
    return lines[0].removeprefix(PREMISE).strip(), lines[1].removeprefix(HYPOTHESIS).strip()
