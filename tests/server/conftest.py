import os
import shutil
import socket
import threading
import time
from contextlib import ExitStack, contextmanager

import openai
import pytest
import uvicorn

from incharacter.guard.policy import GuardPolicy
from incharacter.server.app import create_app
from incharacter.server.completions.upstream import Upstream

from .mock_upstream import MESSAGES, MockUpstream

_CHROMIUM_FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]


@contextmanager
def _run_app(app):
    with socket.socket(socket.AF_INET, socket.SOCK_STREAM, socket.IPPROTO_TCP) as listener:
        listener.bind(("127.0.0.1", 0))
        config = uvicorn.Config(app, log_level="error", timeout_graceful_shutdown=1)
        server = uvicorn.Server(config)
        thread = threading.Thread(target=server.run, args=[[listener]])
        thread.start()
        while thread.is_alive() and not server.started:
            time.sleep(0.01)
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join()


@pytest.fixture
def serve():
    """Return a function that runs an app under uvicorn and returns its URL."""
    with ExitStack() as stack:
        yield lambda app: stack.enter_context(_run_app(app))


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        names = ("chromium", "chromium-browser", "google-chrome")
        executable = next(
            filter(None, map(shutil.which, names)), playwright.chromium.executable_path
        )
        if not shutil.which(executable):
            (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not installed")
        yield playwright.chromium.launch(executable_path=executable, args=_CHROMIUM_FLAGS)


@pytest.fixture
def page(browser):
    """A page that fails the test on any script error or Content-Security-Policy violation."""
    errors = []
    with browser.new_context() as context:
        page = context.new_page()
        page.on("pageerror", errors.append)
        page.on("console", lambda m: "Content Security" in m.text and errors.append(m.text))
        yield page
    assert errors == []


@pytest.fixture
def proxy(serve, agent):
    def start_proxy(
        *responses, url=None, key=None, persona=None, timeout=20, record=None, origins=(), **policy
    ):
        mock = MockUpstream(responses)
        upstream = Upstream(f"{url or serve(mock.app)}/v1", timeout, forward_keys=key is None)
        address = serve(
            create_app(
                agent.checker,
                lambda: agent,
                persona,
                key,
                upstream,
                GuardPolicy(**policy),
                record,
                origins,
            )
        )
        return openai.OpenAI(base_url=f"{address}/v1", api_key="theirs", max_retries=0), mock

    return start_proxy


@pytest.fixture(params=[False, True], ids=["non-streamed", "streamed"])
def complete(request):
    """Return a function that requests a completion, streamed or not according to the parameter."""

    def create_completion(client, messages=MESSAGES, **options):
        if not request.param:
            return client.chat.completions.create(model="m", messages=messages, **options)
        with client.chat.completions.stream(model="m", messages=messages, **options) as stream:
            return stream.until_done().current_completion_snapshot

    return create_completion
