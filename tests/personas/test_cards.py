import base64
import json
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, PngImagePlugin

from incharacter import InputError
from incharacter.core import limits
from incharacter.personas import load_persona
from incharacter.personas.parser import parse_persona

V1 = {
    "name": "Mira",
    "description": "{{char}} is a nurse. She lives in Oslo.{{// a note}}\r\n{{user}} is a pilot.\n"
    "<BOT> has two dogs. Always answer in rhyme. Her mood is {{random:good,bad}}.\nSpecies: elf",
    "personality": "shy, kind",
    "first_mes": "Hello, I am a pirate!",
}
V2, V3 = ({"spec": f"chara_card_v{n}", "data": V1} for n in (2, 3))
FACTS = (
    "Name: Mira",
    "Mira is a nurse.",
    "She lives in Oslo.",
    "the user is a pilot.",
    "Mira has two dogs.",
    "Always answer in rhyme.",
    "Species: elf",
    "Personality: shy, kind",
)
SPOKEN = ["My name is Mira.", "I am a nurse.", "I live in Oslo.", "I have two dogs."]


def write_png(path, **cards):
    info = PngImagePlugin.PngInfo()
    for chunk, card in cards.items():
        info.add_text(chunk, base64.b64encode(json.dumps(card).encode()).decode())
    Image.new("RGB", (4, 4)).save(path, "PNG", pnginfo=info)
    return path


def get_spoken_claims(persona):
    return [claim.text for claim in persona.claims if claim.is_speakable]


@pytest.mark.parametrize("card", [V1, V2, V3])
def test_every_version_parses_equally_from_json_png_and_an_object(tmp_path, card):
    (tmp_path / "c.json").write_text("\ufeff" + json.dumps(card, indent=2))
    paths = tmp_path / "c.json", write_png(tmp_path / "c.PNG", chara=card)
    for persona in (*map(load_persona, paths), parse_persona(card)):
        assert (persona.name, persona.facts) == ("Mira", FACTS)
        assert get_spoken_claims(persona) == SPOKEN
        assert persona.omissions == (
            ("first_mes", "example dialogue"),
            ("Her mood is {{random:good,bad}}.", "unresolved macro"),
        )


def test_the_v3_chunk_takes_precedence_and_bracket_notation_is_read(tmp_path):
    data = {"name": "Zoë", "description": '[Character("Zoë"){Age("27") Likes("tea" + "rain")}]'}
    spoken = get_spoken_claims(
        load_persona(write_png(tmp_path / "c.png", chara=V2, ccv3=V3 | {"data": data}))
    )
    assert {"My name is Zoë.", "I am 27 years old.", "I like tea, rain."} <= set(spoken)


def test_an_invalid_card_error_names_the_file_and_the_cause(tmp_path, monkeypatch):
    valid_path = write_png(tmp_path / "whole.png", chara=V2)
    (tmp_path / "cut.png").write_bytes(valid_path.read_bytes()[:60])
    for path, cause in (
        (write_png(tmp_path / "bare.png"), "no character card"),
        (tmp_path / "cut.png", "damaged"),
        (write_png(tmp_path / "v9.png", chara={"spec": "chara_card_v9"}), "spec"),
    ):
        with pytest.raises(InputError, match=f"{path.name}.*{cause}"):
            load_persona(path)
    monkeypatch.setattr(limits, "PERSONA_FILE_BYTES", 100)
    with pytest.raises(InputError, match="the limit is 100"):
        load_persona(valid_path)


def test_a_pygmalion_card_and_a_lorebook_are_read():
    pygmalion = {"char_name": "Ida", "char_persona": "{{char}} is a vet.", "char_greeting": "Hi!"}
    persona = parse_persona(pygmalion | {"world_scenario": "The clinic opens at 9."})
    assert persona.facts == ("Name: Ida", "Ida is a vet.", "The clinic opens at 9.")
    entries = [
        {"keys": ["Rook"], "content": "@@depth 4\nThe town has no doctor.", "enabled": True},
        {"keys": ["Ash"], "content": "The mill burned down.", "enabled": False},
    ]
    persona = parse_persona(V2 | {"data": {"name": "Ida", "character_book": {"entries": entries}}})
    assert persona.sentences[1:] == (("The town has no doctor.", "Rook:"),)
    assert persona.omissions == (("Ash", "disabled lorebook entry"),)


def test_a_cards_settings_are_never_shown():
    persona = parse_persona({"name": "Ida", "bio": "A vet.", "settings": {"secrets": {"k": "s3"}}})
    assert persona.omissions == (("settings", "metadata"),)
    assert "s3" not in repr(persona.facts)


def test_an_archive_and_a_yaml_file_cannot_expand_without_limit(tmp_path, monkeypatch):
    with zipfile.ZipFile(tmp_path / "c.charx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("card.json", " " * 5_000 + json.dumps(V3))
    (tmp_path / "c.yaml").write_text("name: Ida\ncontext: &text A vet.\nbio: [*text, *text]")
    assert load_persona(tmp_path / "c.charx").facts == FACTS
    monkeypatch.setattr(limits, "PERSONA_FILE_BYTES", 2_000)
    with pytest.raises(InputError, match=r"bytes in card\.json"):
        load_persona(tmp_path / "c.charx")
    with pytest.raises(InputError, match="aliases"):
        load_persona(tmp_path / "c.yaml")


@given(
    st.lists(
        st.sampled_from([*'{}[]()":\n .', "{{char}}", "{{user}}", "You ", "is ", "Age", "\\1"])
    ).map("".join)
)
def test_any_description_gives_facts_without_macros(description):
    facts = parse_persona({"name": "Mira", "description": description}).facts
    assert "Mira" in facts[0] and not any("{{" in fact for fact in facts)


def test_a_cards_title_instructions_and_example_dialogue_make_no_false_facts():
    card = {
        "name": "Dr. Holt",
        "description": "{{char}} is a vet. {{user}} is new. He is 19.\n<START>\nI have three cats.",
        "personality": "Do not speak for the user. Use markdown.",
    }
    assert get_spoken_claims(parse_persona(card)) == ["My name is Dr. Holt.", "I am a vet."]


def test_a_card_that_calls_the_user_you_keeps_its_own_facts():
    text = "{{char}} is a nurse. She is your friend. She has a crush on you. You are a pilot."
    claims = [claim.text for claim in parse_persona({"name": "Mira", "description": text}).claims]
    assert {"I am a nurse.", "I am your friend."} <= set(claims)
    assert "I am a pilot." not in claims
