"""`incharacter check`: find the replies that contradict their persona or history."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from incharacter.cli import options
from incharacter.cli.output import escape_for_terminal, print_json, print_status
from incharacter.cli.rows import is_regular_file, iter_batches, load_default_persona
from incharacter.conversations.characters import assign_persona
from incharacter.conversations.conversation import Conversation
from incharacter.conversations.reader import read_rows_and_conversations
from incharacter.conversations.reply_rows import is_reply_row, parse_reply_row
from incharacter.conversations.speakers import BotSelector
from incharacter.core.dialogue import Persona, get_last_message, get_speaker_texts
from incharacter.core.errors import InputError
from incharacter.io.lines import annotate_error_location
from incharacter.io.records import Row
from incharacter.personas import load_persona

if TYPE_CHECKING:
    from incharacter.nli.checker import Case, Checker

_BATCH_SIZE = 64
_VERDICT_FIELDS = ("status", "reason", "contradiction", "flagged", "evidence", "sentence")


def check(
    path: Annotated[
        Path | None,
        typer.Option("--input", metavar="FILE", help="Rows, or a chat log; - is standard input."),
    ] = None,
    persona: options.Persona = None,
    bot: options.Bot = None,
    strict: Annotated[
        bool, typer.Option("--strict", help="Exit with 1 if a row is flagged or was skipped.")
    ] = False,
    nli: options.Nli = options.NLI,
    threshold: options.Threshold = None,
) -> None:
    """Check replies for contradictions.

    Reads rows of `reply`, `persona`, `history` and `name`, or of `messages`, and adds `status`,
    `reason`, `contradiction`, `flagged`, `evidence` and `sentence` to each. --persona is the
    default for rows that have none. Without --input, it shows the facts that are read from
    --persona, which of them contradict an earlier one, and what was left out.
    """
    from incharacter.nli.checker import NO_PREMISES, Checker

    if path is None:
        if persona is None:
            raise InputError("give --input FILE to check replies, or --persona FILE to check one")
        flagged_count = _check_persona(load_persona(persona), Checker.load(nli, threshold))
        raise typer.Exit(int(strict and flagged_count > 0))
    cases = _read_cases(path, load_default_persona(persona, path), bot)
    checker = None
    row_count = flagged_count = context_reply_count = 0
    reason_counts = Counter[str]()
    batch_size = _BATCH_SIZE if is_regular_file(path) else 1
    for batch in iter_batches(cases, batch_size):
        checker = checker or Checker.load(nli, threshold)
        verdicts = checker.check_many([case for _, case in batch])
        for (row, _), verdict in zip(batch, verdicts, strict=True):
            print_json(row | {field: getattr(verdict, field) for field in _VERDICT_FIELDS})
        row_count += len(verdicts)
        context_reply_count += sum(
            len(get_speaker_texts("bot", case.history))
            for row, case in batch
            if "messages" in row and "reply" not in row
        )
        flagged_count += sum(verdict.flagged for verdict in verdicts)
        reason_counts.update(verdict.reason for verdict in verdicts if verdict.reason)
    print_status(f"Flagged {flagged_count:,} of {row_count:,}.")
    for reason, count in reason_counts.most_common():
        print_status(f"{count:,} unchecked: {reason}.")
    if context_reply_count:
        print_status(
            f"Only each row's last reply was checked. `incharacter audit` checks the "
            f"{context_reply_count:,} earlier ones too."
        )
    if strict and (flagged_count or reason_counts.keys() - {NO_PREMISES}):
        raise typer.Exit(1)


def _read_cases(
    path: Path, default_persona: Persona, bot: str | None
) -> Iterator[tuple[Row, Case]]:
    """Yield each reply in `path` as a case, with the row that its verdict is added to."""
    from incharacter.nli.checker import Case, iter_reply_cases

    selector = BotSelector(bot, default_persona.name)

    def parse_row(row: Row) -> tuple[Row, Case] | None:
        if not is_reply_row(row):
            return None
        dialogue = parse_reply_row(row, default_persona, selector)
        return row, Case(dialogue.turns[-1].text, dialogue.persona, dialogue.turns[:-1])

    for item in read_rows_and_conversations(path, parse_row, selector):
        if not isinstance(item, Conversation):
            yield item
            continue
        if not get_speaker_texts("bot", item.dialogue.turns):
            with annotate_error_location(path, item.line):
                raise InputError(
                    "this conversation has no reply to check. Remove it, or use audit."
                )
        for case in iter_reply_cases(assign_persona(item, default_persona).dialogue):
            if len(case.history) >= item.first_new_index:
                location = {"line": item.line, "id": item.id or None, "turn": len(case.history) + 1}
                texts = {"message": get_last_message(case.history), "reply": case.reply}
                yield location | texts, case


def _check_persona(persona: Persona, checker: Checker) -> int:
    """Print the facts of `persona` and its omissions, and return how many facts are flagged."""
    verdicts = checker.check_persona(persona)
    for claim, verdict in zip(persona.claims, verdicts, strict=True):
        fields = {name: getattr(verdict, name) for name in ("contradiction", "flagged", "evidence")}
        print_json({"fact": claim.fact, "claim": claim.text, "spoken": claim.is_certain} | fields)
    for omission in persona.omissions:
        print_status(f"Left out ({omission.reason}): {escape_for_terminal(omission.text)}")
    flagged_count = sum(verdict.flagged for verdict in verdicts)
    owner = f" about {escape_for_terminal(persona.name)}" if persona.name else ""
    print_status(
        f"Read {len(verdicts):,} facts{owner}. {flagged_count:,} contradict an earlier one."
    )
    return flagged_count
