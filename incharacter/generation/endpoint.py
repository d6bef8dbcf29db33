"""A chat model behind an OpenAI-compatible URL."""

from collections.abc import Callable
from typing import Any

import httpx2

from incharacter.core.errors import ModelError
from incharacter.generation.generator import KEY_VARIABLE, Messages, get_authorization_header

_TIMEOUT = httpx2.Timeout(120, connect=5)


class EndpointGenerator:
    """A client for `model` at the base `url`. With no `model`, the server must list exactly one."""

    def __init__(self, url: str, model: str | None) -> None:
        self._client = httpx2.Client(
            base_url=url, headers=get_authorization_header(), timeout=_TIMEOUT
        )
        self._model = model or self._fetch_only_model_name()

    def generate(self, messages: Messages, count: int) -> list[str]:
        """Return `count` replies to `messages`, one per request: not every server supports `n`."""

        def parse_completion(payload: Any) -> str:
            return str.strip(payload["choices"][0]["message"]["content"] or "")

        body = {"model": self._model, "messages": messages}
        return [
            self._request_json("chat/completions", parse_completion, body) for _ in range(count)
        ]

    def _fetch_only_model_name(self) -> str:
        names = self._request_json(
            "models", lambda payload: [str(model["id"]) for model in payload["data"]]
        )
        if len(names) != 1:
            name_list = ", ".join(names[:10])
            raise ModelError(f"Name the model with `generator_model`. The server has: {name_list}")
        return names[0]

    def _request_json[T](
        self, path: str, parse_payload: Callable[[Any], T], body: object = None
    ) -> T:
        subject = f"The generator at {self._client.base_url.host}"
        try:
            response = self._client.request("POST" if body else "GET", path, json=body)
            return parse_payload(response.raise_for_status().json())
        except httpx2.HTTPStatusError:
            raise ModelError(
                f"{subject} answered {response.status_code} {response.reason_phrase}. Check the "
                f"URL, the model's name and {KEY_VARIABLE}."
            ) from None
        except httpx2.HTTPError as error:
            raise ModelError(
                f"{subject} did not answer ({type(error).__name__}). Is it running?"
            ) from None
        except ValueError, LookupError, TypeError:
            raise ModelError(
                f"{subject} did not answer in OpenAI's format. Check the URL."
            ) from None
