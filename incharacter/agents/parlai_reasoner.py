"""The reasoner as a ParlAI agent, for MuTual."""

from typing import Any

from parlai.core.agents import Agent as ParlaiAgent
from parlai.core.message import Message
from parlai.core.opt import Opt
from parlai.core.params import ParlaiParser

from incharacter.agents.reasoner import Reasoner
from incharacter.agents.rerank import rank_by_score
from incharacter.conversations.parlai_text import parse_observation
from incharacter.core.errors import InputError
from incharacter.core.validation import require_text
from incharacter.nli.transcript import parse_marked_question, split_turns
from incharacter.zoo.registry import DEFAULT_REASONER


class ReasonerAgent(ParlaiAgent):
    """Rank the label candidates of a dialogue that has one turn per line."""

    @classmethod
    def add_cmdline_args(cls, parser: ParlaiParser, partial_opt: Opt | None = None) -> ParlaiParser:
        """Add this agent's options to `parser`. `partial_opt` is unused."""
        parser.add_argument_group("incharacter reasoner").add_argument(
            "--reasoner", default=DEFAULT_REASONER, help="A zoo name, an NLI model or a directory."
        )
        return parser

    def __init__(self, opt: Opt, shared: dict[str, Any] | None = None) -> None:
        super().__init__(opt, shared)
        self.id = "Reasoner"
        name = opt.get("reasoner", DEFAULT_REASONER)
        self.model: Reasoner = shared["model"] if shared else Reasoner.load(name)

    def share(self) -> dict[str, Any]:
        """Return the state that clones share, including the loaded model."""
        return {**super().share(), "model": self.model}

    def act(self) -> Message:
        """Return the label candidates of the last observation, best first."""
        observation = self.observation or {}
        if "text" not in observation:  # a batch's padding
            return Message(id=self.id, episode_done=False)
        if not (options := list(observation.get("label_candidates") or ())):
            raise InputError("the reasoner ranks label candidates. Use a task such as -t mutual.")
        lines = parse_observation(require_text(observation["text"], "the message")).lines
        question = parse_marked_question(
            [turn for line in lines for turn in split_turns(line)], options
        )
        scores = self.model.score_many([question])[0]
        ranked = [candidate.text for candidate in rank_by_score(options, scores.tolist())]
        return Message(id=self.id, episode_done=False, text=ranked[0], text_candidates=ranked)
