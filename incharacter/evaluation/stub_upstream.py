"""A local OpenAI-compatible upstream with the real proxy in front of it, for benchmarks."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from typing import Any, NamedTuple

import httpx2

from incharacter.evaluation.speed.process import ServerProcess

type RequestBody = dict[str, Any]
_TIMEOUT_SECONDS = 600


class ProxiedReply(NamedTuple):
    text: str
    outcome: str


class ProxyHarness(NamedTuple):
    """A running proxy, its upstream's address, and a client for both."""

    proxy: ServerProcess
    upstream_url: str
    client: httpx2.Client

    def complete(self, body: RequestBody) -> ProxiedReply:
        """Send the chat request `body` through the proxy, streamed if it says so."""
        response = self.client.post(f"{self.proxy.url}/v1/chat/completions", json=body)
        response.raise_for_status()
        if not body.get("stream"):
            text = response.json()["choices"][0]["message"]["content"]
            return ProxiedReply(text or "", response.headers["x-incharacter"])
        chunks = [json.loads(data) for data in re.findall(r"(?m)^data: (\{.*)", response.text)]
        text = "".join(chunk["choices"][0]["delta"].get("content") or "" for chunk in chunks)
        return ProxiedReply(text, chunks[-1]["incharacter"]["outcome"])


@contextmanager
def run_proxy(generate: Callable[[RequestBody], str], *options: object) -> Iterator[ProxyHarness]:
    """Run `incharacter serve` with `options`, before an upstream that replies with `generate`."""

    class Handler(BaseHTTPRequestHandler):
        protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

        def do_POST(self) -> None:
            body = json.loads(self.rfile.read(int(self.headers["content-length"])))
            content_type, content = _format_reply(generate(body), bool(body.get("stream")))
            self.send_response(200)
            self.send_header("content-type", content_type)
            self.send_header("content-length", str(len(content)))
            self.end_headers()
            self.wfile.write(content.encode())

        def log_message(self, *_: object) -> None:
            """Suppress the access log."""

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/v1"
        try:
            with (
                ServerProcess(
                    "serve", "--upstream", url, "--timeout", _TIMEOUT_SECONDS, *options
                ) as proxy,
                httpx2.Client(timeout=_TIMEOUT_SECONDS, trust_env=False) as client,
            ):
                yield ProxyHarness(proxy, url, client)
        finally:
            server.shutdown()


def _format_reply(text: str, is_streamed: bool) -> tuple[str, str]:
    """Return the content type and the ASCII body. A stream has one word in each chunk."""
    if not is_streamed:
        return "application/json", json.dumps({"choices": [{"message": {"content": text}}]})
    chunks = ({"choices": [{"delta": {"content": w}}]} for w in re.findall(r"\s*\S*", text))
    events = (f"data: {data}\n\n" for data in (*map(json.dumps, chunks), "[DONE]"))
    return "text/event-stream", "".join(events)
