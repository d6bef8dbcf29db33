"""Read the character and the conversation from a generation request."""

from dataclasses import replace
from typing import Annotated, Any

from fastapi import Body
from pydantic import BaseModel, ConfigDict, ValidationError

from incharacter.core.dialogue import Persona
from incharacter.core.errors import InputError
from incharacter.prompts import Prompt, read_prompt
from incharacter.server.completions.protocol import EXTENSION_FIELD, Dialect, Json

_SYSTEM_PROMPT = "You are Mira. You have two dogs."
_MESSAGES = [
    {"role": "system", "content": _SYSTEM_PROMPT},
    {"role": "user", "content": "Any pets?"},
]
ChatBody = Annotated[Json, Body(examples=[{"model": "my-model", "messages": _MESSAGES}])]
ResponsesBody = Annotated[
    Json,
    Body(examples=[{"model": "my-model", "instructions": _SYSTEM_PROMPT, "input": "Any pets?"}]),
]
TextBody = Annotated[
    Json,
    Body(
        examples=[
            {
                "model": "my-model",
                "prompt": f"{_SYSTEM_PROMPT}\nUser: Any pets?\nMira:",
                EXTENSION_FIELD: {"persona": _SYSTEM_PROMPT},
            }
        ]
    ),
]


class Overrides(BaseModel):
    """A request's `incharacter` field."""

    model_config = ConfigDict(extra="forbid")  # a misspelt field would go unchecked
    persona: list[str] | str | dict[str, Any] | None = None
    name: str | None = None
    add_facts: list[str] = []
    retire_facts: list[str] = []


def read_request(dialect: Dialect, body: Json, operator_persona: Persona | None) -> Prompt:
    """Return the prompt of the request `body`, which is in `dialect`.

    The persona is that of `body`'s `incharacter` field, or else `operator_persona`, or else the
    system prompt's.
    """
    try:
        overrides = Overrides.model_validate(body.get(EXTENSION_FIELD) or {})
    except ValidationError as error:
        first_error = error.errors()[0]
        location = ".".join(map(str, (EXTENSION_FIELD, *first_error["loc"][:1])))
        raise InputError(
            f"{location}: {first_error['msg']}. Its fields are {', '.join(Overrides.model_fields)}."
        ) from None
    prompt = read_prompt(
        dialect.read_messages(body),
        operator_persona if overrides.persona is None else overrides.persona,
        overrides.name,
        overrides.add_facts,
        overrides.retire_facts,
    )
    return replace(prompt, expects_json=dialect.expects_json(body))
