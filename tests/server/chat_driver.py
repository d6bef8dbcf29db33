"""A scripted agent for the web chat's tests, and the steps that they share."""

import base64
import json
import threading
import zipfile
from io import BytesIO

import pytest
from PIL import Image, PngImagePlugin
from playwright.sync_api import expect

from incharacter.core.dialogue import Candidate, Reply, Verdict
from incharacter.personas.parser import parse_persona
from incharacter.server.app import create_app

expect.set_options(timeout=30_000)

PHONE = {"width": 340, "height": 600}
CARD = {
    "spec": "chara_card_v2",
    "data": {
        "name": "Mira",
        "description": "{{char}} is a nurse. She lives in Oslo.",
        "first_mes": "Hello, I am a pirate!",
        "character_book": {"entries": [{"keys": ["Fenn"], "content": "He is a wolf."}]},
    },
}


class ScriptedAgent:
    """Replies "Re: MESSAGE" while `gate` is set, and records its requests."""

    def __init__(self):
        self.requests, self.gate = [], threading.Event()
        self.gate.set()

    def respond(self, persona, history):
        self.requests.append((parse_persona(persona), [turn.text for turn in history]))
        self.gate.wait(60)
        chosen = Candidate(f"Re: {history[-1].text}", 2, 1, verdict=Verdict(0.01, False))
        blocked = Candidate("I am a cat.", 3, 0, 2, Verdict(0.99, True, "My name is Nora."))
        unchecked = (Candidate("Hm.", -1, 2), Candidate("Oh.", -2, 3))
        return Reply(chosen.text, "bank", (blocked, chosen, *unchecked), chosen, 0)


@pytest.fixture
def scripted_agent(serve):  # torn down before `serve`, which waits for its requests
    agent = ScriptedAgent()
    yield agent
    agent.gate.set()


@pytest.fixture
def chat_url(serve, scripted_agent):
    return serve(create_app(None, lambda: scripted_agent))


@pytest.fixture
def chat_page(page, chat_url):
    return open_chat(page, chat_url)


def open_chat(page, url):
    page.goto(url)
    wait_until_ready(page)
    return page


def reload_chat(page):
    page.reload()
    wait_until_ready(page)


def wait_until_ready(page):
    page.locator("main:not([inert])").wait_for()


def submit_message(page, message):
    page.get_by_label("Your message").fill(message)
    page.keyboard.press("Enter")


def send_message(page, message):
    count = page.locator(".why").count()
    submit_message(page, message)
    expect(page.locator(".why")).to_have_count(count + 1)


def click_button(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def get_facts_editor(page):
    return page.get_by_label("Facts", exact=True)


def encode_png(card):
    info, stream = PngImagePlugin.PngInfo(), BytesIO()
    if card:
        info.add_text("chara", base64.b64encode(json.dumps(card).encode()).decode())
    Image.new("RGB", (4, 4)).save(stream, "PNG", pnginfo=info)
    return stream.getvalue()


def encode_charx(card):
    with zipfile.ZipFile(stream := BytesIO(), "w") as archive:
        archive.writestr("card.json", json.dumps(card))
    return stream.getvalue()
