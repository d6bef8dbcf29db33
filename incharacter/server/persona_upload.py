"""`/api/persona/facts` and `/api/persona/file`: what the parser reads from a persona."""

import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePath
from tempfile import TemporaryDirectory
from typing import Annotated, Any, Self

from fastapi import APIRouter, Query, Request
from pydantic import BaseModel, ConfigDict, Field

from incharacter.core.dialogue import Persona
from incharacter.core.errors import InputError
from incharacter.personas.containers import extract_card
from incharacter.personas.parser import parse_persona
from incharacter.personas.reader import read_persona
from incharacter.server.editable_text import format_editable_text
from incharacter.server.errors import ERROR_RESPONSES, AsciiJSONResponse
from incharacter.server.inspection import OmittedText
from incharacter.server.scheduler import FairScheduler

type PersonaValue = list[str] | str | dict[str, Any]

_YAML_SUFFIXES = (".yaml", ".yml")
_BINARY_BODY = {
    "required": True,
    "content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}},
}


class FactsRequest(BaseModel):
    """A persona to parse."""

    model_config = ConfigDict(extra="forbid")
    persona: PersonaValue = Field(
        description="Facts, one text, or a character card.", examples=[["I have two dogs."]]
    )


class FactsResponse(BaseModel):
    """The facts of a persona, and the parts that are not facts."""

    name: str = Field(description="The character's name. Empty if it is unknown.")
    facts: list[str]
    omitted: list[OmittedText]

    @classmethod
    def from_persona(cls, parsed: Persona, **fields: Any) -> Self:
        """Convert `parsed`. `fields` are those that a subclass adds."""
        omitted = [OmittedText(**omission._asdict()) for omission in parsed.omissions]
        return cls(name=parsed.name, facts=list(parsed.facts), omitted=omitted, **fields)


class FileResponse(FactsResponse):
    """The persona in a file."""

    persona: PersonaValue = Field(description="The file as the `persona` of another request.")
    text: str = Field(description="The facts for an editor, one a line.")


def create_persona_router(scheduler: FairScheduler) -> APIRouter:
    """Return the routes, which run the persona parser in `scheduler`."""
    router = APIRouter(
        prefix="/api/persona", responses=ERROR_RESPONSES, default_response_class=AsciiJSONResponse
    )

    @router.post("/facts", name="persona facts")
    async def list_facts(request: FactsRequest) -> FactsResponse:
        """Show which facts are read from a persona, and what is left out."""
        return FactsResponse.from_persona(await scheduler.run(parse_persona, request.persona))

    @router.post("/file", name="persona file", openapi_extra={"requestBody": _BINARY_BODY})
    async def upload_file(
        request: Request,
        filename: Annotated[str, Query(description="Its suffix identifies YAML.")] = "persona",
    ) -> FileResponse:
        """Read a persona file from the body: text, JSON, YAML, or a PNG or CHARX card."""
        return await scheduler.run(_read_upload, await request.body(), filename)

    return router


def _read_upload(content: bytes, filename: str) -> FileResponse:
    """Return the persona in `content`. `filename` gives the suffix, and the name in errors."""
    suffix = PurePath(filename).suffix.lower()
    with TemporaryDirectory() as directory:
        path = Path(directory, f"persona{suffix if suffix in ('.json', *_YAML_SUFFIXES) else ''}")
        path.write_bytes(content)
        try:
            persona = read_persona(path)
        except InputError as error:
            raise InputError(str(error).replace(str(path), filename, 1)) from None
    # The facts alone lack their headings, and so whom a lorebook entry describes.
    values = _decode_values(content, is_yaml=suffix in _YAML_SUFFIXES)
    value = next((v for v in values if _parses_to(v, persona)), list(persona.facts))
    return FileResponse.from_persona(persona, persona=value, text=format_editable_text(persona))


def _decode_values(content: bytes, is_yaml: bool) -> Iterator[Any]:
    """Yield the JSON values that the valid persona file `content` may be equivalent to."""
    card = extract_card(content)
    text = (card or content).decode("utf-8-sig")
    with suppress(ValueError, TypeError, RecursionError):
        if is_yaml and not card and not text.lstrip().startswith(("{", "[")):
            import yaml  # slow to import

            text = json.dumps(yaml.safe_load(text), default=str)
        yield json.loads(text, parse_constant=str)
    yield text


def _parses_to(value: Any, persona: Persona) -> bool:
    try:
        return parse_persona(value) == persona
    except InputError:
        return False
