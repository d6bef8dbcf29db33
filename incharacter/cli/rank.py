"""`incharacter rank`: order the candidate replies of each row."""

from incharacter.agents.config import AgentConfig
from incharacter.cli import options
from incharacter.cli.agent_options import add_agent_options
from incharacter.cli.output import print_json
from incharacter.cli.rows import load_default_persona
from incharacter.conversations.reply_rows import parse_context_row
from incharacter.conversations.speakers import BotSelector
from incharacter.core import limits
from incharacter.core.dialogue import Persona, Turn
from incharacter.core.validation import require_list, require_text
from incharacter.io.json_rows import read_json_rows
from incharacter.io.records import Row, get_field


@add_agent_options(exclude={"threshold", "generator", "generator_model"})
def rank(
    config: AgentConfig,
    path: options.Input,
    persona: options.Persona = None,
) -> None:
    """Order candidate replies, best first.

    Reads rows of `candidates`, `persona` and `history`, and adds `order` to each: the candidates'
    indices, from 0. --persona is the default for rows that have none.
    """
    from incharacter.agents.agent import Agent

    default = load_default_persona(persona, path)

    def parse_row(row: Row) -> tuple[Row, list[str], Persona, tuple[Turn, ...]]:
        candidates = require_list(get_field(row, "candidates"), "candidates", limits.CANDIDATES)
        texts = [require_text(text, "a candidate") for text in candidates]
        context = parse_context_row(row, default, BotSelector(persona_name=default.name))
        return row, texts, context.persona, context.turns

    agent = None
    for row, candidates, facts, history in read_json_rows(path, parse_row):
        agent = agent or Agent.from_config(config.model_copy(update={"generator": None}))
        order = [candidate.index for candidate in agent.rank(candidates, facts, history)]
        print_json(row | {"order": order})
