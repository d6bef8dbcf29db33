"""The web chat's card import and chat download."""

# ruff: noqa: F811 - parameters shadow the imported fixtures

import json

import pytest
from playwright.sync_api import expect

from incharacter.cli.main import main
from incharacter.conversations.reader import read_dialogues
from incharacter.core import limits
from incharacter.personas.parser import parse_persona

from .chat_driver import (  # noqa: F401 - fixtures
    CARD,
    chat_page,
    chat_url,
    click_button,
    encode_png,
    get_facts_editor,
    reload_chat,
    scripted_agent,
    send_message,
)

CREATE_TRANSFER = """([name, content]) => {
  const transfer = new DataTransfer();
  const part = typeof content === "number" ? new Uint8Array(content) : content;
  transfer.items.add(new File([part], name));
  return transfer;
}"""


def drop_file(page, name, content_or_size):
    transfer = page.evaluate_handle(CREATE_TRANSFER, [name, content_or_size])
    page.dispatch_event("body", "dragover", {"dataTransfer": transfer})
    page.dispatch_event("#drop-overlay", "drop", {"dataTransfer": transfer})


def test_picked_card_shows_facts_and_omissions_and_keeps_its_structure(chat_page, scripted_agent):
    expected = parse_persona(CARD)
    with chat_page.expect_file_chooser() as chooser:
        click_button(chat_page, "Import a card")
    chooser.value.set_files({"name": "m.png", "mimeType": "image/png", "buffer": encode_png(CARD)})
    facts, omitted = (
        chat_page.get_by_role("list", name=name).get_by_role("listitem")
        for name in ("Read as facts", "Left out")
    )
    expect(facts).to_have_text(list(expected.facts))
    expect(omitted).to_have_text(["first_mesexample dialogue"])
    reload_chat(chat_page)
    send_message(chat_page, "Hello!")
    assert scripted_agent.requests[-1][0] == expected
    expect(chat_page.locator(".bot .who")).to_have_text("Mira")


def test_invalid_drop_changes_nothing_and_a_valid_one_starts_a_chat(chat_page):
    send_message(chat_page, "one")
    drop_file(chat_page, "broken.json", '{"name":')
    expect(chat_page.get_by_role("alert")).to_contain_text("broken.json, line 1")
    drop_file(chat_page, "large.png", limits.REQUEST_BYTES + 1)
    expect(chat_page.get_by_role("alert")).to_contain_text("large.png is over the upload limit")
    expect(chat_page.locator(".bot")).to_have_count(1)
    drop_file(chat_page, "ada.txt", "My name is Ada.\nI keep bees.")
    expect(get_facts_editor(chat_page)).to_have_value("My name is Ada.\nI keep bees.")
    expect(chat_page.locator(".bot, [role=alert]:visible, #drop-overlay:visible")).to_have_count(0)
    expect(chat_page.locator(".open-chat")).to_have_count(1)


def test_download_has_each_version_of_the_facts_and_is_read_by_audit(chat_page, tmp_path, capsys):
    facts = {"one": "I have two dogs.", "two": "I have no pets."}
    for message, fact in facts.items():
        get_facts_editor(chat_page).fill(fact)
        send_message(chat_page, message)
    with chat_page.expect_download() as download:
        click_button(chat_page, "Download")
    download.value.save_as(path := tmp_path / download.value.suggested_filename)
    assert [d.persona.facts for d in read_dialogues(path)] == [(fact,) for fact in facts.values()]
    with pytest.raises(SystemExit) as exit_info:
        main(["audit", str(path)])
    rows = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
    assert exit_info.value.code == 0
    assert [(row["message"], row["reply"], row["has_persona"]) for row in rows] == [
        (message, f"Re: {message}", True) for message in facts
    ]
