import json
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from incharacter import InputError, Turn
from incharacter.conversations.reader import AmbiguousBotError, apply_persona, read_dialogues
from incharacter.personas import load_persona
from incharacter.personas.parser import parse_persona

EXCHANGE = (Turn("partner", "Tea?"), Turn("bot", "Yes"))


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    directory = tmp_path_factory.mktemp("dialogues")

    def read_text(name, text, **options):
        (directory / name).write_text(text, encoding="utf-8")
        return read_dialogues(directory / name, **options)

    return read_text


def build_turns(speaker, text, first, second):
    return [{speaker: first, text: "Tea?"}, {speaker: second, text: "Yes"}]


@pytest.mark.parametrize(
    "row",
    [
        {"message": "Tea?", "reply": "Yes"},
        {"Question": "Tea?", "Answer": "Yes"},
        {"history": ["Tea?"], "reply": "Yes"},
        {"history": [], "message": "Tea?", "reply": "Yes"},
        {"context": ["Tea?"], "response": "Yes"},
        {"turns": ["Tea?", "Yes"]},
        {"history": [{"role": "user", "content": "Tea?"}], "message": "Tea?", "reply": "Yes"},
        {"messages": build_turns("role", "content", "user", "assistant")},
        {"messages": build_turns("role", "content", "user", "model")},
        {"conversations": build_turns("from", "value", "human", "gpt")},
        {"turns": build_turns("speaker", "text", 0, 1)},
        {"turns": build_turns("speaker", "text", 1, 2)},
    ],
)
def test_json_shapes(read, row):
    assert [dialogue.turns for dialogue in read("d.jsonl", json.dumps(row))] == [EXCHANGE]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("d.CSV", "Prompt;Response\nTea?;Yes\n;\nTea?;Yes"),
        ("d.tsv", "speaker\tmessage\treply\nAnn\tTea?\tYes\nAnn\tTea?\tYes"),
        ("d.csv", "Dialogue ID,speaker,text\n1,user,Tea?\n2,User,Tea?\n1,Bo,Yes\n2,Di,Yes"),
        ("d.csv", "chat,speaker,text\n1,Ann,Tea?\n,bot,Yes\n2,Cy,Tea?\n,bot,Yes"),
        ("d.csv", "id,speaker,text\n1,Ann,Tea?\n,bot,Yes\n2,Cy,Tea?\n,bot,Yes"),
        ("d.csv", "role,text\nsystem,x\nuser,Tea?\nbot,Yes\nsystem,y\nuser,Tea?\nbot,Yes"),
        ("d.csv", "model_id,message,reply\nm,Tea?,Yes\nm,Tea?,Yes"),
        ("table-without-suffix", "message,reply\nTea?,Yes\nTea?,Yes"),
        ("d.txt", "1 Tea?\tYes\n1 Tea?\tYes"),
    ],
)
def test_tables_and_convai2(read, name, text):
    assert [dialogue.turns for dialogue in read(name, text)] == [EXCHANGE, EXCHANGE]


def test_the_user_is_never_the_bot(read):
    [dialogue] = read("d.csv", "speaker,text\nMira,Tea?\nUser,Yes")
    assert dialogue.swap_speakers().turns == EXCHANGE


def test_personas_go_with_their_speakers(read):
    row = {"personas": [["I fly."], ["I swim."]], "turns": build_turns("speaker", "text", 1, 0)}
    [dialogue] = read("d.json", json.dumps(row))
    assert dialogue.turns[0].speaker == "bot"
    assert (dialogue.persona.facts, dialogue.partner_persona.facts) == (("I swim.",), ("I fly.",))


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("speaker,text\nTom,Tea?\nMira Holt,Yes", {"bot": "mira"}),
        ("speaker,text\nTom,Tea?\nMira,Yes", {"bot": " MIRA "}),
        ("speaker,text\nMira Holt,Tea?\nMira,Yes", {"bot": "Mira"}),
        ("speaker,text\nassistant,Tea?\nuser,Yes", {"bot": "user"}),
        ("speaker,text\nuser,Tea?\nassistant,Yes", {"bot": "Mira"}),
        ("speaker,text\n1,Tea?\n0,Yes", {"bot": "0"}),
        ("speaker,text,persona\nTom,Tea?,\nMira,Yes,My name is Mira.", {}),
        ("speaker,text\nsystem,You are Mira.\nTom,Tea?\nMira,Yes", {}),
    ],
)
def test_a_name_selects_the_bot(read, text, options):
    assert [dialogue.turns for dialogue in read("d.csv", text, **options)] == [EXCHANGE]


def test_the_bot_option_selects_among_named_assistants(read):
    messages = build_turns("name", "content", "Tom", "Mira")
    row = {"messages": [message | {"role": "assistant"} for message in messages]}
    assert read("d.jsonl", json.dumps(row), bot="Mira")[0].turns == EXCHANGE


def test_the_bot_option_selects_the_persona_of_a_numbered_speaker(read):
    row = {"personas": [["I fly."], ["I swim."]], "turns": ["Tea?", "Yes"]}
    assert read("d.json", json.dumps(row), bot="0")[0].persona.facts == ("I fly.",)


@pytest.mark.parametrize(
    ("speakers", "options"),
    [(("Mira", "Tom"), {}), (("8812", "1093"), {}), (("Mira", "Tom"), {"bot": "Mria"})],
)
def test_an_unknown_bot_is_an_error_that_lists_the_speakers(read, speakers, options):
    row = {"turns": build_turns("speaker", "text", *speakers)}
    with pytest.raises(AmbiguousBotError, match="'{}', '{}'.*--bot NAME".format(*speakers)):
        read("d.jsonl", json.dumps(row), **options)


def test_no_bot_is_needed_where_both_speakers_are_used(read):
    [dialogue] = read("d.csv", "speaker,text\nAnn,Tea?\nBo,Yes", both_speakers=True)
    assert (dialogue.swap_speakers().turns, dialogue.named_roles) == (EXCHANGE, False)


def test_a_persona_field_may_name_a_builtin_persona_or_a_file(read, tmp_path):
    (path := tmp_path / "my persona.txt").write_text("I fly.")
    rows = [{"reply": "Yes", "persona": value} for value in ("Nora", str(path), "I use Node.js")]
    assert [dialogue.persona.facts for dialogue in read("d.json", json.dumps(rows))] == [
        load_persona("nora").facts,
        ("I fly.",),
        ("I use Node.js",),
    ]


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({}, ("I swim.",)),
        ({"system": "You fly."}, ("I swim.", "You fly.")),
        ({"history": [{"role": "system", "content": "You fly."}]}, ("I swim.", "You fly.")),
        ({"persona": ["I fly."]}, ("I fly.",)),
    ],
)
def test_the_default_persona_applies_beside_a_prompt_only(read, fields, expected):
    [dialogue] = read("d.jsonl", json.dumps({"reply": "Yes"} | fields))
    assert apply_persona(dialogue, parse_persona(["I swim."])).persona.facts == expected


def test_exchanges_with_one_id_keep_their_own_personas(read):
    dialogues = read("d.csv", "chat,persona,message,reply\n1,I fly.,a,b\n1,,c,d\n1,I swim.,e,f")
    assert [(d.persona.facts, len(d.turns)) for d in dialogues] == [
        (("I fly.",), 4),
        (("I swim.",), 2),
    ]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("d.xlsx", "PK\3\4\24\0", "not UTF-8 text. Unpack"),
        ("d.csv", "Tea?,Yes", 'no header row.*"message,reply"'),
        ("d.csv", "message,reply\nTea?", 'line 2: the field "reply"'),
        ("d.csv", "chat,speaker,text\nTotal", "line 2: this row has fewer cells"),
        ("d.csv", "speaker,text\n,Tea?", "line 2: this turn has no speaker"),
        ("d.jsonl", '\n{"text": "Tea?"}', "line 2: a row needs"),
        ("d.json", '[{"reply": "A"}, {"reply": 1}]', "line 1: item 2: reply must be text"),
        ("d.jsonl", '{"reply": "A", "persona": "absent.txt"}', "no persona file 'absent.txt'"),
        ("d.jsonl", '{"messages": [], "response": {"x": 1}}', "reply must be text, not dict"),
        ("d.jsonl", '{"turns": ["Tea?", {}]}', "all texts, or all objects"),
    ],
)
def test_bad_files_are_explained(read, name, text, message):
    with pytest.raises(InputError, match=message):
        read(name, text)


names = st.sampled_from(["message", "reply", "history", "turns", "persona", "personas"])
inner = st.sampled_from(["role", "content", "speaker", "text", "states"])
values = st.recursive(
    st.sampled_from([None, 1, "", "user", "Hi"]),
    lambda value: st.lists(value, max_size=3) | st.dictionaries(inner, value, max_size=3),
    max_leaves=6,
)


@given(st.dictionaries(names, values))
def test_any_row_gives_turns_or_an_input_error(read, row):
    with suppress(InputError):
        [dialogue] = read("d.jsonl", json.dumps(row))
        assert all(isinstance(turn.text, str) for turn in dialogue.turns)
