"""The terminal chat and its slash commands."""

import re
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress

from prompt_toolkit import PromptSession
from prompt_toolkit.completion import WordCompleter
from rich.console import Console
from rich.text import Text

from incharacter.agents.agent import Agent
from incharacter.cli.messages import decode_message, read_piped_lines
from incharacter.cli.output import escape_for_terminal, print_error
from incharacter.cli.transcript import save_transcript
from incharacter.cli.why import render_explanation
from incharacter.core.dialogue import Reply
from incharacter.core.errors import InCharacterError, InputError
from incharacter.personas import load_builtin_personas, load_persona

_HELP = """\
/why                 the last turn's candidates, scores, penalties and evidence
/persona             show the persona
/persona list        list the built-in personas
/persona NAME|FILE   start a new chat with another persona
/reset               start a new chat with the same persona
/save [FILE]         save the chat as JSON
/help                show this list
/quit                leave; so do Ctrl-C and Ctrl-D"""
_COMMAND = re.compile(r"\s*(/\w+)(?:\s+([^\0]*))?")
_BANNER_FACT_COUNT = 12


class TerminalChat:
    """A read-reply loop with `agent`, on a terminal or a pipe."""

    def __init__(self, agent: Agent) -> None:
        self._agent = agent
        self._last_reply: Reply | None = None
        self._interactive = sys.stdin.isatty() and sys.stdout.isatty()
        self._console = Console(markup=False, highlight=False, emoji=False)
        self._commands: dict[str, Callable[[str], None]] = {
            "/why": self._explain_last_reply,
            "/persona": self._run_persona_command,
            "/reset": self._reset_chat,
            "/save": self._save_chat,
            "/help": lambda _: self._print_text(_HELP),
            "/quit": self._quit_chat,
            "/exit": self._quit_chat,
        }

    def run(self) -> None:
        """Handle input lines until /quit, Ctrl-C or the end of input."""
        with suppress(EOFError, KeyboardInterrupt):
            self._print_banner()
            for line in self._read_typed_lines() if self._interactive else read_piped_lines():
                try:
                    self._handle_line(line if isinstance(line, str) else decode_message(line))
                except InCharacterError as error:
                    print_error(error)

    def _print_banner(self) -> None:
        # With a pipe, standard output contains only replies and command output.
        console = self._console if self._interactive else Console(stderr=True)
        console.print(Text(self._format_persona(_BANNER_FACT_COUNT)), soft_wrap=True)
        console.print(Text("Say something. /help lists the commands, and /quit leaves.\n", "dim"))

    def _read_typed_lines(self) -> Iterator[str]:
        choices = [
            *self._commands,
            *(f"/persona {name}" for name in ("list", *load_builtin_personas())),
        ]
        session = PromptSession[str](
            [("bold ansigreen", "you> ")],
            completer=WordCompleter(choices, sentence=True),
            complete_while_typing=False,
            reserve_space_for_menu=0,
        )
        while True:
            yield session.prompt()

    def _handle_line(self, line: str) -> None:
        if command := _COMMAND.fullmatch(line):
            name, argument = command[1].lower(), (command[2] or "").strip().strip("\"'")
            if name not in self._commands:
                raise InputError(f"there is no command {name}. /help lists them.")
            self._commands[name](argument)
        else:
            self._last_reply = self._agent.reply(line)
            label = ("bot> ", "bold cyan") if self._interactive else ""
            self._print_text(Text.assemble(label, escape_for_terminal(self._last_reply.text)))

    def _print_text(self, text: str | Text) -> None:
        self._console.print(text, soft_wrap=True)

    def _format_persona(self, max_facts: int | None = None) -> str:
        facts = self._agent.persona.facts
        lines = [escape_for_terminal(fact) for fact in facts[:max_facts]]
        if len(lines) < len(facts):
            lines.append(f"... and {len(facts) - len(lines):,} more, which /persona shows")
        return "\n  ".join(["The bot's persona:", *lines])

    def _explain_last_reply(self, _: str) -> None:
        if self._last_reply is None:
            raise InputError("there is no reply to explain yet. Say something first.")
        self._console.print(render_explanation(self._last_reply))

    def _run_persona_command(self, argument: str) -> None:
        if not argument:
            self._print_text(self._format_persona())
        elif argument.lower() == "list":
            for name, persona in load_builtin_personas().items():
                self._print_text(f"{name:<12}{escape_for_terminal(' '.join(persona.facts[:2]))}")
        elif argument == "-":
            raise InputError("standard input is for the messages. Give /persona a name or a file.")
        else:
            self._agent.persona = load_persona(argument)
            self._reset_chat("")
            self._print_text(self._format_persona(_BANNER_FACT_COUNT))

    def _reset_chat(self, _: str) -> None:
        self._agent.reset()
        self._last_reply = None
        self._print_text("Started a new chat.")

    def _save_chat(self, name: str) -> None:
        if not self._agent.history:
            raise InputError("there is nothing to save yet. Say something first.")
        path = save_transcript(name, self._agent.persona, self._agent.history)
        self._print_text(f"Saved the chat in {escape_for_terminal(str(path))}")

    def _quit_chat(self, _: str) -> None:
        raise EOFError
