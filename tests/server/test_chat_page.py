"""The web chat's conversation, explanations and layout."""

# ruff: noqa: F811 - parameters shadow the imported fixtures

from playwright.sync_api import expect

from incharacter.personas.parser import parse_persona
from incharacter.server.app import create_app

from .chat_driver import (  # noqa: F401 - fixtures
    CARD,
    PHONE,
    chat_page,
    chat_url,
    click_button,
    get_facts_editor,
    open_chat,
    reload_chat,
    scripted_agent,
    send_message,
    submit_message,
)

IS_FOCUS_UNOBSCURED = """() => {
  const element = document.activeElement, box = element.getBoundingClientRect();
  return [box.top + 2, box.bottom - 2].every(
    (y) => element.contains(document.elementFromPoint(box.left + box.width / 2, y)));
}"""


def test_real_agent_is_not_blocked_by_replies_from_before_an_edit(page, serve, agent):
    open_chat(page, serve(create_app(agent.checker, lambda: agent)))
    send_message(page, "Where do you live?")
    get_facts_editor(page).fill("I live in Paris.")
    with page.expect_response("**/api/reply") as exchange:
        send_message(page, "Where do you live?")
    answer = exchange.value.json()
    assert {candidate["evidence"] for candidate in answer["blocked"]} <= {"I live in Paris."}
    expect(page.locator(".bot").last).to_contain_text(answer["reply"])


def test_edit_is_marked_and_only_later_replies_are_sent(chat_page, scripted_agent):
    send_message(chat_page, "one")
    editor, marker = get_facts_editor(chat_page), chat_page.locator(".edit-marker")
    original = editor.input_value()
    editor.fill(f"{original}\n\n")
    send_message(chat_page, "two")
    expect(marker).to_have_count(0)
    editor.fill(original.replace("nurse", "baker"))
    expect(marker.locator("del")).to_have_text("I work as a nurse.")
    send_message(chat_page, "three")
    reload_chat(chat_page)
    send_message(chat_page, "four")
    expect(marker.locator("ins")).to_have_text("I work as a baker.")
    (_, before), (persona, after) = scripted_agent.requests[1::2]
    assert before == ["one", "Re: one", "two"]
    assert after == ["one", "two", "three", "Re: three", "four"]
    assert "I work as a baker." in persona.facts


def test_message_in_flight_is_shown_and_can_be_cancelled(chat_page, scripted_agent):
    scripted_agent.gate.clear()
    submit_message(chat_page, "first")
    expect(chat_page.get_by_role("log")).to_contain_text("firstNora is replying")
    submit_message(chat_page, "draft")
    expect(chat_page.locator(".partner")).to_have_count(1)
    with chat_page.expect_event("requestfailed"):
        click_button(chat_page, "Cancel")
    expect(chat_page.get_by_label("Your message")).to_have_value("first\ndraft")
    submit_message(chat_page, "again")
    chat_page.keyboard.press("Escape")
    expect(chat_page.get_by_label("Your message")).to_have_value("again")
    scripted_agent.gate.set()
    send_message(chat_page, "second")
    expect(chat_page.locator(".partner")).to_have_text(["Yousecond"])
    assert ["second"] in (history for _, history in scripted_agent.requests)


def test_reload_keeps_the_request_draft_scroll_offset_and_compare(chat_page, scripted_agent):
    for index in range(3):
        send_message(chat_page, f"message {index}" + "\nline" * 6)
    chat_page.get_by_role("switch").check()
    chat_page.locator(".why summary").first.click()
    scripted_agent.gate.clear()
    submit_message(chat_page, "in flight")
    chat_page.get_by_label("Your message").fill("a draft")
    scroller = chat_page.get_by_role("region", name="Messages")
    scroller.evaluate("element => element.scrollTop = 300")
    reload_chat(chat_page)
    expect(chat_page.get_by_text("is replying")).to_be_attached()
    scripted_agent.gate.set()
    expect(chat_page.locator(".bot").last).to_contain_text("Re: in flight")
    expect(chat_page.locator(".partner")).to_have_count(4)
    expect(chat_page.get_by_label("Your message")).to_have_value("a draft")
    expect(chat_page.locator(".why[open]")).to_have_count(1)
    expect(scroller).to_have_js_property("scrollTop", 300)
    left, right = (chat_page.locator(side).first.bounding_box() for side in (".bot", ".plain"))
    assert left["y"] == right["y"] and left["x"] < right["x"]


def test_reply_goes_to_its_own_chat_after_a_switch(chat_page, scripted_agent):
    scripted_agent.gate.clear()
    submit_message(chat_page, "slow")
    click_button(chat_page, "New chat")
    with chat_page.expect_response("**/api/reply"):
        scripted_agent.gate.set()
    expect(chat_page.locator(".bubble")).to_have_count(0)
    chat_page.locator(".open-chat").click()
    expect(chat_page.locator(".bot")).to_contain_text("Re: slow")


def test_why_explains_each_source_and_column(chat_page):
    phrases = {
        "bank": "ready-written",
        "persona": "own facts",
        "generator": "language model",
        "safe": "stock reply",
        "care": "real person",
    }

    def echo_source(route):
        source = route.request.post_data_json["history"][-1]["content"]
        route.fulfill(json=route.fetch().json() | {"source": source})

    chat_page.route("**/api/reply", echo_source)
    for source, phrase in phrases.items():
        send_message(chat_page, source)
        (why := chat_page.locator(".why").last).get_by_text("Why? 1 blocked").click()
        expect(why.locator(".source")).to_contain_text(phrase)
    columns = why.locator("thead th").all_text_contents()
    expect(why.locator("dt")).to_have_text([*columns, "blocked", "no fit", "–"])
    expect(why.locator("tr.blocked")).to_contain_text("Contradicts: My name is Nora.")
    expect(why.locator("tbody tr:visible")).to_have_count(3)
    why.get_by_text("Show 1 more").click()
    expect(why.locator("tbody tr:visible")).to_have_count(4)
    expect(chat_page.locator(".plain").last).to_be_hidden()


def test_phone_keeps_controls_and_focus_visible_and_escapes_markup(chat_page):
    chat_page.set_viewport_size(PHONE)
    message = f"<img src=x onerror=alert(1)> {'w' * 200}"
    for _ in range(3):
        send_message(chat_page, message)
    expect(chat_page.locator(".why").last).to_be_in_viewport()
    chat_page.get_by_role("switch").check()
    chat_page.locator(".why summary").first.click()
    chat_page.get_by_role("region", name="Messages").focus()
    for key in ["Tab"] * 4 + ["Shift+Tab"] * 3:
        chat_page.keyboard.press(key)
        assert chat_page.evaluate(IS_FOCUS_UNOBSCURED)
    for name in ("History", "Persona", "Download", "Send"):
        expect(chat_page.get_by_role("button", name=name, exact=True)).to_be_in_viewport(ratio=1)
    expect(chat_page.locator(".partner").first).to_contain_text(message)
    assert chat_page.locator("img").count() == 0
    for selector in ("html", "#scroller"):
        assert chat_page.locator(selector).evaluate("e => e.scrollWidth <= e.clientWidth")
    click_button(chat_page, "Persona")
    expect(get_facts_editor(chat_page)).to_be_in_viewport()
    click_button(chat_page, "History")
    click_button(chat_page, "New chat")
    expect(chat_page.get_by_label("Your message")).to_be_focused()


def test_every_control_has_a_label_and_the_theme_persists(chat_page):
    controls = chat_page.locator("input, select, textarea").all()
    assert controls and all(c.evaluate("c => c.labels.length || c.ariaLabel") for c in controls)
    background_script = "getComputedStyle(document.body).backgroundColor"
    light_background = chat_page.evaluate(background_script)
    chat_page.get_by_label("Theme").select_option("dark")
    reload_chat(chat_page)
    assert chat_page.evaluate(background_script) != light_background


def test_failed_message_is_kept_and_can_be_retried(page, serve, scripted_agent):
    persona = parse_persona(["I guard the vault."])
    open_chat(page, serve(create_app(None, lambda: scripted_agent, persona, key="sesame")))
    assert "vault" not in page.content()
    submit_message(page, "Hello!")
    expect(page.get_by_role("alert")).to_contain_text("API key")
    page.get_by_label("API key").fill("sesame")
    click_button(page, "Retry")
    expect(page.locator(".bot")).to_contain_text("Re: Hello!")
    expect(page.locator(".partner")).to_have_count(1)


def test_server_persona_is_the_default_and_keeps_its_structure(page, serve, scripted_agent):
    persona = parse_persona(CARD)
    open_chat(page, serve(create_app(None, lambda: scripted_agent, persona)))
    send_message(page, "Hello!")
    assert scripted_agent.requests[0][0] == persona


def test_api_page_loads_no_external_resources(page, chat_url):
    requested_urls = []
    page.on("request", lambda request: requested_urls.append(request.url))
    page.goto(f"{chat_url}/docs")
    expect(page.locator('[data-path="/api/check"]')).to_be_visible()
    assert all(address.startswith((chat_url, "data:")) for address in requested_urls)
