"""Every format of docs/formats.md, given to every command that reads conversations."""

import json
from pathlib import Path

import pytest

from incharacter.core.dialogue import get_speaker_texts
from incharacter.retrieval.bank import load_exchanges

REPLY = "I have no pets."
PROMPT = "You have two dogs."
EXCHANGE = [{"role": "user", "content": "Any pets?"}, {"role": "assistant", "content": REPLY}]
MESSAGES = [{"role": "system", "content": PROMPT}, *EXCHANGE]
SHAREGPT = [{"from": "human", "value": "Any pets?"}, {"from": "gpt", "value": REPLY}]
ACTS = [{"text": "your persona: I have two dogs.\nAny pets?"}, {"text": REPLY}]
NEXT_MESSAGES = [*MESSAGES, {"role": "user", "content": "Bye."}]


def format_rows(*rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


LOGS = {
    "openai.jsonl": format_rows({"messages": MESSAGES}),
    "message-list.json": json.dumps(MESSAGES, indent=1),
    "requests.jsonl": format_rows(
        {"messages": MESSAGES[:-1], "response": REPLY},
        {"messages": NEXT_MESSAGES, "response": "Bye!"},
    ),
    "sharegpt.json": json.dumps([{"system": PROMPT, "conversations": SHAREGPT}]),
    "saved-chat.json": json.dumps({"format": 1, "persona": [PROMPT], "messages": EXCHANGE}),
    "check-rows.jsonl": format_rows({"persona": PROMPT, "history": ["Any pets?"], "reply": REPLY}),
    "bare-texts.jsonl": format_rows({"persona": PROMPT, "turns": ["Any pets?", REPLY]}),
    "turn-rows.jsonl": format_rows(*(message | {"chat_id": 1} for message in MESSAGES)),
    "exchanges.csv": f"persona,message,reply\n{PROMPT},Any pets?,{REPLY}",
    "speakers.tsv": f"speaker\ttext\nsystem\t{PROMPT}\nMira\tHi!\nTom\tAny pets?\nMira\t{REPLY}",
    "sillytavern.jsonl": format_rows(
        {"user_name": "Tom"}, {"is_user": True, "mes": "Any pets?"}, {"name": "Mira", "mes": REPLY}
    ),
    "world-log.jsonl": format_rows({"dialog": [ACTS]}),
    "parlai.txt": f"text:your persona: I have two dogs.\\nAny pets?\tlabels:{REPLY}",
    "convai2.txt": f"1 your persona: I have two dogs.\n2 Any pets?\t{REPLY}",
} | {
    path.name: path.read_text(encoding="utf-8")
    for path in sorted((Path(__file__).parents[1] / "conversations" / "samples").iterdir())
}
LOGS_WITHOUT_PERSONA = {"sillytavern.jsonl", "openai-batch.jsonl", "text-generation-webui.json"}


def get_flagged_replies(result):
    assert result.code == 0, result.err
    return [row["sentence"] for row in result.rows if row["flagged"]]


def run_audit(cli, name, _monkeypatch):
    return get_flagged_replies(cli("audit", name, "--bot", "Mira", "--persona", "dogs.txt"))


def run_check(cli, name, _monkeypatch):
    options = ("--bot", "Mira", "--persona", "dogs.txt")
    return get_flagged_replies(cli("check", "--input", name, *options))


def run_index(cli, name, monkeypatch):
    for target in (
        "inference.encoder.Encoder",
        "retrieval.index.BankIndex",
        "retrieval.similarity_index.SimilarityIndex",
    ):
        monkeypatch.setattr(f"incharacter.{target}.load", lambda *_: None)
    assert cli("index", name, "--bot", "Mira", "--out", "bank").code == 0
    return [reply for _, reply in load_exchanges(Path("bank"))]


def run_train(cli, name, monkeypatch):
    dialogues = []

    def record_corpus(corpus, _job):
        dialogues.extend(corpus.dialogues)
        raise SystemExit(0)

    monkeypatch.setattr("incharacter.training.ranker.train_ranker", record_corpus)
    cli("train", "ranker", "--dialogues", name, "--bot", "Mira", "--out", "model")
    return [text for dialogue in dialogues for text in get_speaker_texts("bot", dialogue.turns)]


def run_study(cli, name, _monkeypatch):
    design = f'transcripts = ["{name}"]\nbot = "Mira"\n'
    if name in LOGS_WITHOUT_PERSONA:
        design += 'persona = "dogs.txt"'
    Path("design.toml").write_text(design)
    assert cli("study", "create", "study", "--design", "design.toml").code == 0
    assert cli("study", "export", "study").code == 0
    chats = map(json.loads, Path("study/export/chats.jsonl").read_text().splitlines())
    return [message["content"] for chat in chats for message in chat["messages"]]


@pytest.mark.parametrize(
    ("name", "run_command"),
    [
        (name, run_command)
        for run_command in (run_audit, run_check, run_index, run_train, run_study)
        for name in LOGS
        # A batch's output has no message for `index` to pair its reply with.
        if (name, run_command) != ("openai-batch.jsonl", run_index)
    ],
)
def test_each_command_reads_the_reply_once(cli, monkeypatch, checker, name, run_command):
    monkeypatch.setattr("incharacter.nli.checker.Checker.load", lambda *_: checker)
    Path("dogs.txt").write_text("I have two dogs.")
    Path(name).write_text(LOGS[name], encoding="utf-8")
    assert run_command(cli, name, monkeypatch).count(REPLY) == 1
