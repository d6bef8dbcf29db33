# ruff: noqa: F811 - parameters shadow the imported fixtures

import json

import httpx2
import pytest
import yaml

from incharacter.core import limits
from incharacter.personas import load_persona
from incharacter.personas.parser import parse_persona

from .chat_driver import CARD, chat_url, encode_charx, encode_png, scripted_agent  # noqa: F401

FILES = {
    "mira.json": json.dumps(CARD).encode(),
    "mira.png": encode_png(CARD),
    "mira.charx": encode_charx(CARD),
    "mira.YAML": yaml.safe_dump(CARD, sort_keys=False).encode(),
    "list.yml": b"- Name: Mira\n- I am a nurse.",
    "object.json": b'{"job": "nurse", "sister": {"age": 30}}',
    "mira.txt": b"\xef\xbb\xbfMy name is Mira.\r\n# Sister\r\nShe is 30.\r\nUser: I am a pilot.",
    "long.txt": "".join(f"I own {n} {'very ' * 20}old maps.\n" for n in range(1000)).encode(),
}


def upload_file(url, filename, content):
    return httpx2.post(
        f"{url}/api/persona/file", params={"filename": filename}, content=content, timeout=60
    )


@pytest.mark.parametrize("filename", FILES)
def test_upload_is_parsed_like_the_file_and_round_trips(chat_url, tmp_path, filename):
    (path := tmp_path / filename).write_bytes(FILES[filename])
    expected = load_persona(path)
    result = upload_file(chat_url, filename, FILES[filename]).json()
    assert (result["name"], tuple(result["facts"])) == (expected.name, expected.facts)
    assert result["omitted"] == [omission._asdict() for omission in expected.omissions]
    assert parse_persona(result.pop("persona")) == expected


@pytest.mark.parametrize(
    ("filename", "content", "message"),
    [
        ("photo.png", encode_png(None), "photo.png: this PNG holds no character card"),
        ("a/b.json", b'{"name":\n', "a/b.json, line 1: not valid JSON"),
        ("alias.yaml", b"a: &a [x]\nb: *a", "alias.yaml: not valid YAML"),
        ("empty.txt", b"", "empty.txt: this persona has no facts"),
        ("large.txt", b"a" * 1001, "large.txt: too many bytes"),
    ],
    ids=["png", "json", "yaml", "empty", "large"],
)
def test_invalid_upload_is_rejected_by_name(chat_url, monkeypatch, filename, content, message):
    monkeypatch.setattr(limits, "PERSONA_FILE_BYTES", 1000)
    response = upload_file(chat_url, filename, content)
    assert response.status_code == 400
    assert response.json()["error"]["message"].startswith(message)


def test_editable_text_does_not_attribute_other_peoples_facts_to_the_character(chat_url):
    description = "{{char}} is a nurse.\n## Her sister Ann\nShe is 30."
    card = CARD | {"data": CARD["data"] | {"description": description}}
    text = upload_file(chat_url, "mira.json", json.dumps(card)).json()["text"]
    assert text.splitlines()[2:] == ["Her sister Ann: She is 30.", "Fenn: He is a wolf."]
    claims = parse_persona(text.replace("nurse", "baker")).claims
    assert [c.text for c in claims if c.is_speakable] == ["My name is Mira.", "I am a baker."]
