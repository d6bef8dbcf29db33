"""What the web chat keeps in the browser."""

# ruff: noqa: F811 - parameters shadow the imported fixtures

import json
import secrets

from playwright.sync_api import expect

from .chat_driver import (  # noqa: F401 - fixtures
    chat_page,
    chat_url,
    click_button,
    get_facts_editor,
    open_chat,
    reload_chat,
    scripted_agent,
    send_message,
)

FACTS = "My name is Ada.\nI keep bees."
LEGACY_CANDIDATE = {
    "text": "I keep bees.",
    "score": 4.2,
    "final_score": 4.2,
    "contradiction": 0.01,
    "evidence": None,
    "outcome": "said",
}
LEGACY_ANSWER = {
    "reply": "I keep bees.",
    "fallback": False,
    "reason": "The reply came from the persona.",
    "blocked": [],
    "candidates": [LEGACY_CANDIDATE],
    "without_reranking": "I keep bees.",
}
LEGACY_CHAT = {
    "turns": [{"message": "Job?", "answer": LEGACY_ANSWER}],
    "persona": 6,
    "facts": FACTS,
}
DISABLE_STORAGE = """
for (const name of ["indexedDB", "localStorage", "sessionStorage"]) {
  const get = () => { throw new DOMException("Access is denied.", "SecurityError"); };
  Object.defineProperty(window, name, { get });
}"""


def write_own_persona(page):
    click_button(page, "Write your own")
    get_facts_editor(page).fill(FACTS)
    expect(page.locator("#persona option:checked")).to_have_text("Ada (yours)")


def test_chats_and_own_persona_survive_switching_and_closing_the_tab(chat_page, chat_url):
    write_own_persona(chat_page)
    send_message(chat_page, "to Ada")
    chat_page.get_by_label("Persona", exact=True).press("ArrowUp")
    expect(chat_page.locator(".bubble")).to_have_count(0)
    send_message(chat_page, "to another")
    click_button(chat_page, "New chat")
    chat_page.close()
    page = open_chat(chat_page.context.new_page(), chat_url)
    expect(page.locator(".open-chat")).to_contain_text(["to another", "to Ada"])
    page.locator(".open-chat").last.click()
    expect(page.locator(".bot")).to_have_text("AdaRe: to Ada")
    expect(get_facts_editor(page)).to_have_value(FACTS)


def test_two_tabs_keep_each_others_turns_chats_and_personas(chat_page, chat_url):
    send_message(chat_page, "one")
    other_page = open_chat(chat_page.context.new_page(), chat_url)
    chat_page.get_by_label("Your message").fill("a draft")
    send_message(other_page, "two")
    expect(chat_page.locator(".bot")).to_have_count(2)
    expect(chat_page.get_by_label("Your message")).to_have_value("a draft")
    write_own_persona(other_page)
    send_message(other_page, "elsewhere")
    send_message(chat_page, "three")
    reload_chat(chat_page)
    expect(chat_page.locator(".partner")).to_contain_text(["one", "two", "three"])
    for page in (chat_page, other_page):
        expect(page.locator(".open-chat")).to_contain_text(["one", "elsewhere"])
        expect(page.locator("#persona")).to_contain_text("Ada (yours)")


def test_deletion_needs_confirmation_and_a_chat_outlives_its_persona(chat_page, scripted_agent):
    write_own_persona(chat_page)
    send_message(chat_page, "one")
    click_button(chat_page, "Delete chat: one")  # Playwright dismisses a dialog by default
    click_button(chat_page, "Delete this persona")
    expect(chat_page.locator("#persona option:checked")).to_have_text("Ada (yours)")
    chat_page.on("dialog", lambda dialog: dialog.accept())
    click_button(chat_page, "Delete this persona")
    expect(chat_page.locator("#persona option:checked")).to_have_text("Ada (deleted)")
    send_message(chat_page, "two")
    persona, history = scripted_agent.requests[-1]
    assert (persona.name, history) == ("Ada", ["one", "Re: one", "two"])
    click_button(chat_page, "Delete chat: one")
    reload_chat(chat_page)
    expect(chat_page.locator(".open-chat, .bubble")).to_have_count(0)
    expect(chat_page.locator("#persona")).not_to_contain_text("Ada")


def test_chat_in_the_legacy_format_is_imported_once(chat_page, scripted_agent):
    chat_page.evaluate("chat => sessionStorage.setItem('chat', chat)", json.dumps(LEGACY_CHAT))
    reload_chat(chat_page)
    chat_page.locator(".why summary").click()
    expect(chat_page.locator(".source")).to_contain_text("own facts")
    send_message(chat_page, "More?")
    assert scripted_agent.requests[-1][1] == ["Job?", "I keep bees.", "More?"]
    reload_chat(chat_page)
    expect(chat_page.locator(".open-chat")).to_have_count(1)
    expect(chat_page.locator(".bot")).to_have_count(2)
    expect(get_facts_editor(chat_page)).to_have_value(FACTS)


def test_disabled_storage_is_reported_and_chats_stay_on_screen(page, chat_url):
    page.add_init_script(DISABLE_STORAGE)
    open_chat(page, chat_url)
    expect(page.get_by_role("alert")).to_contain_text("storage is disabled")
    page.get_by_label("Theme").select_option("dark")
    send_message(page, "one")
    click_button(page, "New chat")
    page.locator(".open-chat").click()
    expect(page.locator(".bot")).to_contain_text("Re: one")


def test_full_storage_is_reported_and_unsaved_turns_are_saved_later(page, chat_url):
    session = page.context.new_cdp_session(page)
    session.send("Storage.overrideQuotaForOrigin", {"origin": chat_url, "quotaSize": 20_000})
    open_chat(page, chat_url)
    send_message(page, secrets.token_hex(20_000))
    expect(page.get_by_role("alert")).to_contain_text("storage is full")
    expect(page.locator(".bot")).to_have_count(1)
    session.send("Storage.overrideQuotaForOrigin", {"origin": chat_url})
    send_message(page, "two")
    expect(page.get_by_role("alert")).to_have_count(0)
    reload_chat(page)
    expect(page.locator(".bot")).to_have_count(2)
