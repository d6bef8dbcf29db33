"""The chatbot as a ParlAI agent: `-m incharacter.agents.parlai:InCharacterAgent`."""

from collections.abc import Sequence
from itertools import islice
from typing import Any

from parlai.core.agents import Agent as ParlaiAgent
from parlai.core.message import Message
from parlai.core.opt import Opt
from parlai.core.params import ParlaiParser

from incharacter.agents.agent import Agent
from incharacter.agents.config import AgentConfig, get_option_name, get_option_type
from incharacter.conversations.parlai_text import parse_observation
from incharacter.core.dialogue import Persona, Turn
from incharacter.core.errors import InputError
from incharacter.core.messages import parse_history
from incharacter.core.validation import require_text
from incharacter.personas import load_persona
from incharacter.personas.parser import parse_persona

DEFAULT_RANK_DEPTH = 10


class InCharacterAgent(ParlaiAgent):
    """Each clone holds one conversation, and all share one `Agent`."""

    @classmethod
    def add_cmdline_args(cls, parser: ParlaiParser, partial_opt: Opt | None = None) -> ParlaiParser:
        """Add this agent's options to `parser`. `partial_opt` is unused."""
        add_argument = parser.add_argument_group("incharacter agent").add_argument
        add_argument(
            "--persona", help="A built-in persona or a file. `your persona:` lines add to it."
        )
        for name, field in AgentConfig.model_fields.items():
            option, option_type = get_option_name(name), get_option_type(name)
            if option_type is bool:
                add_argument(
                    option,
                    type="bool",
                    nargs="?",
                    const=True,
                    default=False,
                    help=field.description,
                )
            else:
                add_argument(
                    option, type=option_type, default=field.default, help=field.description
                )
        add_argument(
            "--rank-depth",
            type=int,
            default=DEFAULT_RANK_DEPTH,
            help="Check only enough label candidates to determine this many top ranks.",
        )
        return parser

    def __init__(self, opt: Opt, shared: dict[str, Any] | None = None) -> None:
        super().__init__(opt, shared)
        self.id = "InCharacter"
        self.rank_depth: int = opt.get("rank_depth", DEFAULT_RANK_DEPTH)
        if self.rank_depth < 1:
            raise InputError(f"--rank-depth must be at least 1, not {self.rank_depth}")
        self.bot: Agent = shared["bot"] if shared else _load_agent(opt)
        self.reset()

    def share(self) -> dict[str, Any]:
        """Return the state that clones share, including the loaded model."""
        return {**super().share(), "bot": self.bot}

    def reset(self) -> None:
        """Clear the history, and restore the initial persona."""
        self.observation: Message | None = None
        self.persona = self.bot.persona
        self.history: tuple[Turn, ...] = ()

    def observe(self, observation: Message) -> Message:
        """Record `observation`, and return it with the conversation attached for `batch_act`."""
        if self.observation and self.observation.get("episode_done"):
            self.reset()
        facts, lines = parse_observation(require_text(observation.get("text") or "", "the message"))
        if facts:
            self.persona = parse_persona([*self.persona.facts, *facts])
        if not self.history and (
            _get_gold_reply(observation) or observation.get("label_candidates")
        ):
            # A teacher starts with a dialogue, one turn per line. A user's lines are one turn.
            self.history = tuple(turn for turn in parse_history(lines) if turn.text)
        elif any(lines):
            self.history += (Turn("partner", "\n".join(filter(None, lines))),)
        self.observation = Message({**observation, "conversation": (self.persona, self.history)})
        return self.observation

    def self_observe(self, reply: Message) -> None:
        """Append the bot's turn: the teacher's gold reply if there is one, otherwise `reply`."""
        if self.observation is None:
            return
        if self.observation.get("episode_done"):
            self.reset()
        elif bot_text := _get_gold_reply(self.observation) or reply.get("text"):
            self.history += (Turn("bot", bot_text),)
        self.observation = None

    def act(self) -> Message:
        """Return the reply to the last observation, and append it to the history."""
        if self.observation is None:
            self.observe(Message(text="", episode_done=False))
        (reply,) = self.batch_act([self.observation])
        self.self_observe(reply)
        return reply

    def batch_act(self, observations: Sequence[Message]) -> list[Message]:
        """Return a reply for each of `observations`, which must be results of `observe`."""
        return [
            Message(id=self.id, episode_done=False, **self._build_reply_fields(observation))
            for observation in observations
        ]

    def _build_reply_fields(self, observation: Message) -> dict[str, Any]:
        persona, history = observation["conversation"]
        if candidates := list(observation.get("label_candidates") or ()):
            ranked = self._rank_candidates(candidates, persona, history)
            return {"text": ranked[0], "text_candidates": ranked}
        if "text" not in observation:  # a batch's padding, or the end of the input
            return {}
        return {"text": self.bot.respond(persona, history).text}

    def _rank_candidates(
        self, texts: list[str], persona: Persona, history: Sequence[Turn]
    ) -> list[str]:
        """Rank `texts`. The top `rank_depth` match `Agent.rank`; others sort by current score."""
        ranked = self.bot.score(texts, persona, history)
        order = self.bot.rerank(ranked, persona, history)
        top = list(islice(order, self.rank_depth))
        top_indices = {candidate.index for candidate in top}
        remaining = [
            candidate
            for candidate in (*order.checked, *ranked[len(order.checked) :])
            if candidate.index not in top_indices
        ]
        return [
            candidate.text
            for candidate in (
                *top,
                *sorted(remaining, key=lambda candidate: -candidate.final_score),
            )
        ]


def _get_gold_reply(observation: Message) -> str | None:
    return next(iter(observation.get("labels") or observation.get("eval_labels") or ()), None)


def _load_agent(opt: Opt) -> Agent:
    options = {
        name: opt[key]
        for name, field in AgentConfig.model_fields.items()
        if (key := field.alias or name) in opt
    }
    config = AgentConfig.parse(**options | {"rerank": not opt.get("no_rerank")})
    return Agent.from_config(config, load_persona(opt["persona"]) if opt.get("persona") else None)
