"""`incharacter chat`: talk to a persona, in the terminal or from a program."""

from typing import TYPE_CHECKING

import typer

from incharacter.agents.config import AgentConfig, require_models
from incharacter.cli import options
from incharacter.cli.agent_options import add_agent_options
from incharacter.cli.messages import decode_message, read_piped_lines
from incharacter.cli.output import print_error, print_json
from incharacter.core.dialogue import Reply
from incharacter.core.errors import InputError
from incharacter.personas import DEFAULT_PERSONA, load_persona

if TYPE_CHECKING:
    from incharacter.agents.agent import Agent


@add_agent_options()
def chat(
    config: AgentConfig,
    persona: options.Persona = None,
    json: options.Json = False,
) -> None:
    """Talk to a persona.

    With --json, each line of standard input is a message, and gets one line of `reply`, `fallback`
    and `blocked`.
    """
    if persona == "-":
        raise InputError("standard input is for the messages. Give --persona a name or a file.")
    facts = load_persona(DEFAULT_PERSONA if persona is None else persona)
    require_models(config)  # before any download

    from incharacter.agents.agent import Agent

    agent = Agent.from_config(config, facts)
    if json:
        _reply_to_piped_lines(agent)
    else:
        from incharacter.cli.terminal import TerminalChat

        TerminalChat(agent).run()


def _reply_to_piped_lines(agent: Agent) -> None:
    """Print one JSON line for each input line, even an invalid one, so a client stays in sync."""
    has_errors = False
    for line_number, line in enumerate(read_piped_lines(), 1):
        try:
            print_json(_serialize_reply(agent.reply(decode_message(line))))
        except InputError as error:
            has_errors = True
            print_error(InputError(f"standard input, line {line_number}: {error}"))
            print_json({"reply": "", "fallback": False, "blocked": [], "error": str(error)})
    if has_errors:
        raise typer.Exit(2)


def _serialize_reply(reply: Reply) -> dict[str, object]:
    blocked = [
        {"text": c.text, "evidence": c.verdict.evidence, "contradiction": c.verdict.contradiction}
        for c in reply.blocked
        if c.verdict
    ]
    return {"reply": reply.text, "fallback": reply.fallback, "blocked": blocked}
