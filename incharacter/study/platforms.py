"""Entry and return URLs for raters from Mechanical Turk, Prolific or a plain link."""

import re
from collections.abc import Mapping
from typing import NamedTuple
from xml.sax.saxutils import escape

from incharacter.core.errors import InputError
from incharacter.study.design import Design

SIMULATED = "simulated"
_PREVIEW_ASSIGNMENT_ID = "ASSIGNMENT_ID_NOT_AVAILABLE"
_QUESTION_SCHEMA = "http://mechanicalturk.amazonaws.com/AWSMechanicalTurkDataSchemas/2006-07-14/ExternalQuestion.xsd"
_PROLIFIC_IDS = ("PROLIFIC_PID", "STUDY_ID", "SESSION_ID")


class Arrival(NamedTuple):
    """A rater's platform and identifiers, parsed from the entry URL."""

    platform: str = "link"
    worker: str | None = None
    assignment: str | None = None
    submit_to: str | None = None
    """The Mechanical Turk URL to which the completed assignment is posted."""


def is_preview(query: Mapping[str, str]) -> bool:
    """Return whether the URL parameters `query` are those of a Mechanical Turk preview."""
    return query.get("assignmentId") == _PREVIEW_ASSIGNMENT_ID


def get_mturk_origins(design: Design) -> list[str]:
    """Return the Mechanical Turk origins that `design` allows."""
    return [str(host).rstrip("/") for host in design.mturk_hosts]


def read_arrival(query: Mapping[str, str], design: Design) -> Arrival:
    """Parse the URL parameters `query`. A Mechanical Turk origin must be allowed by `design`."""
    if is_preview(query):
        raise InputError("This is a preview. Accept the task to begin.")
    if "assignmentId" in query:
        if (origin := query.get("turkSubmitTo", "").rstrip("/")) not in get_mturk_origins(design):
            raise InputError("This link's turkSubmitTo is not an address that the study allows.")
        worker, assignment = _read_id(query, "workerId"), _read_id(query, "assignmentId")
        return Arrival("mturk", worker, assignment, f"{origin}/mturk/externalSubmit")
    if "PROLIFIC_PID" in query:
        session = _read_id(query, "SESSION_ID") if "SESSION_ID" in query else None
        return Arrival("prolific", _read_id(query, "PROLIFIC_PID"), session)
    return Arrival(SIMULATED if SIMULATED in query else "link")


def _read_id(query: Mapping[str, str], name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9_-]{1,100}", value := query.get(name, "")):
        raise InputError(f"This link's {name} is missing or malformed. Open it from the platform.")
    return value


def build_prolific_link(url: str) -> str:
    """Return `url` with Prolific's placeholders for the participant, study and session ids."""
    return f"{url.rstrip('/')}/?" + "&".join(f"{name}={{{{%{name}%}}}}" for name in _PROLIFIC_IDS)


def build_prolific_return_url(code: str) -> str:
    """Return the Prolific URL that submits the completion `code`."""
    return f"https://app.prolific.com/submissions/complete?cc={code}"


def build_external_question(url: str) -> str:
    """Return the `Question` XML of a CreateHIT call that embeds `url`.

    A frame height of 0 makes the frame fill the worker's window.
    """
    if not url.startswith("https://"):
        raise InputError("Mechanical Turk needs an https:// address")
    return (
        f'<ExternalQuestion xmlns="{_QUESTION_SCHEMA}"><ExternalURL>{escape(url)}</ExternalURL>'
        "<FrameHeight>0</FrameHeight></ExternalQuestion>"
    )
