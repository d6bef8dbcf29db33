"""What `/why` shows: the last turn's candidates, and how the reply was chosen."""

from rich.console import Group
from rich.table import Column, Table
from rich.text import Text

from incharacter.agents import explanation
from incharacter.cli.output import escape_for_terminal
from incharacter.core.dialogue import Reply

_STYLES = {"said": "green", "blocked": "red", "no fit": "dim"}


def render_explanation(reply: Reply) -> Group:
    """Return the reason that `reply` was chosen, and a table of its candidates."""
    reason = Text(explanation.describe_choice(reply))
    if not reply.candidates:
        return Group(reason)
    numeric_columns = (
        Column(name, justify="right") for name in ("score", "contradiction", "penalty", "final")
    )
    table = Table(
        "", *numeric_columns, Column("candidate", overflow="fold"), box=None, pad_edge=False
    )
    for candidate in reply.candidates:
        outcome = explanation.get_outcome(candidate, reply)
        text, verdict = escape_for_terminal(candidate.text), candidate.verdict
        if verdict and verdict.evidence:
            text += f"\n  contradicts: {escape_for_terminal(verdict.evidence)}"
        verdict_cells = (
            [f"{n:.2f}" for n in (verdict.contradiction, candidate.penalty, candidate.final_score)]
            if verdict
            else ["-"] * 3
        )
        table.add_row(
            outcome,
            f"{candidate.score:.2f}",
            *verdict_cells,
            Text(text),
            style=_STYLES.get(outcome),
        )
    legend = "contradiction: from 0 to 1. final: score minus penalty. -: not checked."
    return Group(reason, table, Text(legend, "dim"))
