"""A study's design: the systems and procedure. It is read from a TOML file and is immutable."""

import difflib
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, HttpUrl, ValidationError, model_validator

from incharacter.agents.config import AgentConfig
from incharacter.conversations.characters import assign_persona
from incharacter.conversations.reader import read_conversations
from incharacter.conversations.repeats import merge_continuations
from incharacter.core import limits
from incharacter.core.dialogue import Dialogue, Persona
from incharacter.core.errors import InputError
from incharacter.core.validation import require_text
from incharacter.io.lines import annotate_error_location, read_lines
from incharacter.personas import load_builtin_personas, load_persona

Count = Annotated[int, Field(ge=1, le=100_000)]
LIVE_CHAT_SETTINGS = {"systems", "personas", "turns", "chats_per_system"}
_MTURK_HOSTS = [HttpUrl("https://www.mturk.com"), HttpUrl("https://workersandbox.mturk.com")]
_DEFAULT_CONSENT = (
    "We store what you type, your ratings, and your worker id if a platform sent you here. They "
    "are used for research on chatbots, and may be published without your id. Please do not type "
    "anything private. You may stop at any time."
)


class Design(BaseModel):
    """Study settings. The defaults follow Welleck et al. (2019): with and without re-ranking."""

    model_config = ConfigDict(extra="forbid", frozen=True, validate_by_name=True)

    title: str = "Chat with a character"
    consent: str = _DEFAULT_CONSENT
    contact: str = ""
    systems: dict[str, AgentConfig] = Field(
        default={
            "reranked": AgentConfig(generator="none"),
            "plain": AgentConfig(generator="none", rerank=False),
        },
        min_length=1,
    )
    personas: list[str] = Field(default_factory=lambda: list(load_builtin_personas()), min_length=1)
    turns: int = Field(default=6, ge=1, le=limits.STUDY_TURNS)
    chats_per_system: Count = 100
    chats_per_rater: Count = 2
    transcripts: list[str] = []
    """Paths of saved chats to rate. If set, the study has no live chats."""
    bot: str | None = Field(default=None, exclude=True)
    """The speaker of `transcripts` who is the bot. It is not stored, as only `create` reads it."""
    persona: str | None = Field(default=None, exclude=True)
    """The default persona of `transcripts`: a built-in name or a path. It is not stored either."""
    raters_per_transcript: Count = 3
    idle_minutes: float = Field(default=20, gt=0, allow_inf_nan=False)
    """Inactivity timeout, after which an unrated slot becomes available again."""
    prolific_code: str | None = Field(default=None, pattern=r"^[A-Za-z0-9]+$")
    mturk_hosts: list[HttpUrl] = _MTURK_HOSTS

    @model_validator(mode="after")
    def _validate_single_mode(self) -> Self:
        live_settings = LIVE_CHAT_SETTINGS & self.model_fields_set
        if self.transcripts and live_settings:
            raise ValueError(
                f"{min(live_settings)} is for live chats. Remove it, or remove transcripts."
            )
        transcript_settings = {"bot", "persona"} & self.model_fields_set
        if transcript_settings and not self.transcripts:
            raise ValueError(
                f"{min(transcript_settings)} is for transcripts. Remove it, or set transcripts."
            )
        return self


def read_design(path: Path | None) -> Design:
    """Return the design in the TOML file `path`, or the default design if `path` is None.

    Relative paths in the design are first resolved against the directory of `path`.
    """
    if path is None:
        return Design()
    text = "".join(f"{line}\n" for _, line in read_lines(path))
    with annotate_error_location(path):
        try:
            design = Design.model_validate(tomllib.loads(text))
        except (tomllib.TOMLDecodeError, RecursionError) as error:
            raise InputError(f"not valid TOML: {error}") from None
        except ValidationError as error:
            raise InputError("; ".join(map(_format_validation_error, error.errors()))) from None

    def resolve_path(name: Any) -> Any:
        candidate = path.parent / name if isinstance(name, str) else None
        return str(candidate.resolve()) if candidate and candidate.exists() else name

    path_fields = ("nli", "ranker", "bank", "judge", "generator")
    systems = {
        name: system.model_copy(
            update={key: resolve_path(getattr(system, key)) for key in path_fields}
        )
        for name, system in design.systems.items()
    }
    personas, transcripts = (
        list(map(resolve_path, n)) for n in (design.personas, design.transcripts)
    )
    if transcripts:
        return design.model_copy(
            update={"transcripts": transcripts, "persona": resolve_path(design.persona)}
        )
    return design.model_copy(update={"systems": systems, "personas": personas})


def _format_validation_error(error: Any) -> str:
    location = ".".join(map(str, error["loc"]))
    if error["type"] != "extra_forbidden":
        return f"{location}: {error['msg']}".removeprefix(": Value error, ")
    model_class = AgentConfig if error["loc"][0] == "systems" and len(error["loc"]) > 1 else Design
    suggestions = difflib.get_close_matches(
        str(error["loc"][-1]).lower(), model_class.model_fields, 1
    )
    return f"there is no setting called {location}" + "".join(
        f". Is it {name}?" for name in suggestions
    )


def read_personas(design: Design) -> list[tuple[str, ...]]:
    """Return the facts of each persona of `design`. A transcript study has none."""
    return [] if design.transcripts else [load_persona(name).facts for name in design.personas]


def read_transcripts(design: Design) -> Iterator[tuple[str, Dialogue]]:
    """Yield the system name and dialogue of each transcript of `design`.

    The system name is the row's `system` field, or else the file's stem.
    """
    paths = list(map(Path, dict.fromkeys(design.transcripts)))
    persona = Persona() if design.persona is None else load_persona(design.persona)
    for path in paths:
        has_duplicate_stem = sum(other.stem == path.stem for other in paths) > 1
        stem = f"{path.parent.name}/{path.stem}" if has_duplicate_stem else path.stem
        conversations = read_conversations(path, bot=design.bot, persona_name=persona.name)
        for conversation in merge_continuations(c for c in conversations if c.is_counted):
            dialogue = assign_persona(conversation, persona).dialogue
            reply_count = sum(turn.speaker == "bot" for turn in dialogue.turns)
            with annotate_error_location(path, conversation.line):
                if not (reply_count and dialogue.persona.facts):
                    raise InputError(
                        "a transcript needs a persona, and at least one reply to rate. "
                        "The design's persona setting gives a default."
                    )
                limits.require_at_most(reply_count, limits.STUDY_TURNS, "replies in a transcript")
                yield require_text(conversation.system_name or stem, "system"), dialogue
