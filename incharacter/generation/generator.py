"""Candidates from a chat model: one on this machine, or one behind an OpenAI-compatible URL."""

import os
import re
from typing import Any, Protocol
from urllib.parse import urlsplit

from incharacter.core.errors import InputError
from incharacter.zoo.registry import resolve_model

KEY_VARIABLE = "INCHARACTER_UPSTREAM_KEY"
Messages = list[dict[str, Any]]
MAX_NEW_TOKENS, TEMPERATURE = 48, 0.7
_COMPLETE_SENTENCES = re.compile(r".*[.!?…][\"”*)]?(?=\s|$)", re.S)


class Generator(Protocol):
    """The interface of a chat model that generates candidate replies."""

    def generate(self, messages: Messages, count: int) -> list[str]:
        """Return up to `count` replies to `messages`, which are in OpenAI's format."""


def drop_unfinished_sentence(text: str) -> str:
    """Return `text`, which may have reached the token limit, up to its last complete sentence."""
    return (match[0] if (match := _COMPLETE_SENTENCES.match(text)) else text).strip()


def normalize_base_url(url: str) -> str:
    """Return `url` as an OpenAI base URL that ends in a slash.

    The error for an invalid `url` omits it, since it may contain a key.
    """
    try:
        parts = urlsplit(url)
        is_valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_valid = False
    if not is_valid or parts.query or parts.fragment:
        raise InputError("give an OpenAI base URL, such as http://localhost:11434/v1")
    return url.rstrip("/").removesuffix("/chat/completions") + "/"


def get_authorization_header() -> dict[str, str]:
    """Return the header for the key in INCHARACTER_UPSTREAM_KEY, or no header if it is unset.

    OPENAI_API_KEY is never read, since it would be sent to any configured host.
    """
    key = os.environ.get(KEY_VARIABLE, "").strip()
    return {"authorization": f"Bearer {key}"} if key else {}


def is_url(name: str) -> bool:
    """Return whether `name` has a URL scheme."""
    return "://" in name


def load_generator(name: str, model: str | None = None) -> Generator:
    """Load the generator `name`: a zoo name, a base URL, a Hugging Face id or a directory.

    `model` selects a model at a URL that serves several.
    """
    if is_url(name):
        from incharacter.generation.endpoint import EndpointGenerator

        return EndpointGenerator(normalize_base_url(name), model)
    if model:
        raise InputError("`generator_model` requires `generator` to be a URL")
    if (spec := resolve_model(name, "generator")).adapter_directory:
        from incharacter.generation.tuned import TunedGenerator

        return TunedGenerator.load(spec)
    from incharacter.generation.local import LocalGenerator  # this imports torch

    return LocalGenerator(name)
