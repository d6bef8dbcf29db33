"""The web chat's page. Its scripts are in `static/chat/`."""

from fastapi import APIRouter, Response

from incharacter.core import limits
from incharacter.core.dialogue import Persona
from incharacter.personas import DEFAULT_PERSONA, load_builtin_personas
from incharacter.server.editable_text import format_editable_text
from incharacter.server.serving import render_page


def create_chat_page_router(persona: Persona | None, requires_key: bool) -> APIRouter:
    """Return the route of the page, which lists the operator's `persona` and the built-in ones.

    The page is unauthenticated, so it omits `persona` if the server `requires_key`.
    """
    router, builtin = APIRouter(), load_builtin_personas()
    personas = [
        {"id": f"builtin:{name}", "name": name.title(), "text": "\n".join(builtin[name].facts)}
        for name in sorted(builtin, key=DEFAULT_PERSONA.__ne__)
    ]
    if persona and not requires_key:
        name = persona.name or "Server persona"
        personas.insert(0, {"id": "server", "name": name, "text": format_editable_text(persona)})
    config = {
        "personas": personas,
        "maxRequestBytes": limits.REQUEST_BYTES,
        "maxTextCharacters": limits.TEXT_CHARACTERS,
    }

    @router.get("/", include_in_schema=False)
    def get_chat_page() -> Response:
        return render_page(
            "chat.html",
            csp_directives="frame-ancestors 'none'",
            config=config,
            requires_key=requires_key,
        )

    return router
