import json
import time
from pathlib import Path

import psutil
import pytest
from pyarrow import parquet

from incharacter import Checker
from incharacter.audit import run
from incharacter.audit.output import is_findings_file, write_findings
from incharacter.reporting.markers import is_report_page

FACT, PROMPT = "I have two dogs.", "I have two dogs. Answer briefly."
TURNS = ["Hi!", "Hello there.", "Any pets?", "I have no pets."]


def to_json_lines(*rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def create_messages(speaker_key, text_key, names):
    return [
        {speaker_key: name, text_key: text} for name, text in zip(names * 2, TURNS, strict=True)
    ]


OPENAI = [
    {"role": "system", "content": PROMPT},
    *create_messages("role", "content", ["user", "assistant"]),
]
SHAREGPT = [
    {"from": "system", "value": PROMPT},
    *create_messages("from", "value", ["human", "gpt"]),
]
TAVERN = [row | {"name": "Mira"} for row in create_messages("is_user", "mes", [True, False])]
ACTS = [{"text": f"your persona: {FACT}\n{TURNS[0]}"}, *({"text": text} for text in TURNS[1:])]
LOGS = {
    "openai.jsonl": "\ufeff" + to_json_lines({"messages": OPENAI}).replace("\n", "\r\n\r\n"),
    "lists.jsonl": to_json_lines(OPENAI),
    "messages.json": json.dumps(OPENAI, indent=2),
    "indented.json": json.dumps({"messages": OPENAI}, indent=2),
    "rows.jsonl": to_json_lines(*OPENAI),
    "sharegpt.json": "\ufeff" + json.dumps([{"id": "a", "conversations": SHAREGPT}], indent=1),
    "sharegpt.jsonl": to_json_lines({"system": PROMPT, "conversations": SHAREGPT[1:]}),
    "tavern.jsonl": to_json_lines(
        {"user_name": "You", "chat_metadata": {}}, *TAVERN, {"mes": "x", "is_system": True}
    ),
    "world.jsonl": to_json_lines({"dialog": [ACTS[:2], ACTS[2:]], "context": []}),
    "parlai.txt": f"text:your persona: {FACT}\\nHi!\tlabels:{TURNS[1]}\n"
    f"text:{TURNS[2]}\tlabels:{TURNS[3]}\tepisode_done:True\n",
    "convai2.txt": f"1 your persona: {FACT}\n2 Hi!\t{TURNS[1]}\n3 {TURNS[2]}\t{TURNS[3]}\n",
    "turns.csv": "Export\n\nChat ID;Role;Text\n"
    + "".join(f"7;{m['role']};{m['content']}\n" for m in OPENAI),
    "pairs.CSV": f"conversation,message,reply\n1,Hi!,{TURNS[1]}\n1,{TURNS[2]},{TURNS[3]}\n",
}
REGRESSION_LOGS = Path(__file__).parents[1] / "regressions" / "logs"
EXPECTED_OMISSIONS = {
    "all-partner.jsonl": ["conversations with no bot turn: "],
    "broken99.jsonl": ["unreadable records: 99", "not valid JSON"],
    "cp1252.csv": ["unreadable ", "UTF-8"],
}
AMBIGUOUS_BOTS = {"roles-bot-first.csv": "Mira", "roles-third.jsonl": "character"}
WITHOUT_BOT_TURN = "conversations_without_bot_turn"


@pytest.fixture(autouse=True)
def cached_checker(cli, checker, monkeypatch):
    monkeypatch.setattr(Checker, "load", lambda *_: checker)
    Path("me.txt").write_text(FACT)


def write_long_log(count):
    rows = [
        {"persona": [f"I have {n} dogs."], "turns": [*TURNS, *["Hm."] * 100]} for n in range(count)
    ]
    Path("log.jsonl").write_text(to_json_lines(*rows))


@pytest.mark.parametrize("name", LOGS)
def test_all_log_formats_produce_the_same_findings(cli, name):
    Path(name).write_text(LOGS[name], newline="")
    result = cli("audit", name, *(["--persona", "me.txt"] if name[:4] in ("tave", "pair") else []))
    assert result.code == 0 and "error" not in result.err
    assert [(r["turn"], r["message"], r["reply"], r["evidence"]) for r in result.rows] == [
        (2, *TURNS[:2], None),
        (4, *TURNS[2:], FACT),
    ]


def test_interleaved_conversations_and_group_characters_are_checked_separately(cli):
    turns = [("a", FACT), ("b", "I have no pets."), ("a", "I have no pets.")]
    Path("t.csv").write_text("chat,speaker,text\n" + "".join(f"{c},bot,{t}\n" for c, t in turns))
    Path("g.jsonl").write_text(
        to_json_lines(*({"name": c, "is_user": False, "mes": t} for c, t in turns))
    )
    for name in ("t.csv", "g.jsonl"):
        assert [row["against"] for row in cli("audit", name).rows] == [None, "earlier turn", None]


def test_invalid_records_are_reported_by_line_and_skipped(cli):
    valid_record = to_json_lines({"messages": OPENAI}).encode()
    result = cli(
        "audit",
        "-",
        "--json",
        stdin=valid_record + b"{oops\n\xff\n7\n" + b'{"messages": 3}\n' + valid_record,
    )
    (report,) = result.rows
    assert (report["turns"], report["rate"], report["broken"]) == (4, 0.5, 4)
    assert all(f"-, line {line}:" in result.err for line in (2, 3, 4, 5))


def test_max_rate_applies_to_the_checked_turns(cli):
    log = to_json_lines({"turns": ["Hi!", FACT, *TURNS[2:]]})  # the first reply has no premise
    assert [cli("audit", "-", "--max-rate", r, stdin=log).code for r in (1, 0.9, 5)] == [0, 1, 2]


@pytest.mark.parametrize(
    ("record", "key", "cause"),
    [
        ("{oops", "broken", "unreadable records"),
        ('{"messages": [{"role": "user", "content": "Hi"}]}', WITHOUT_BOT_TURN, "no bot turn"),
        ('{"message": "Hi", "reply": "Hello."}', "unchecked", "there is no persona"),
    ],
)
def test_max_rate_fails_when_over_five_percent_is_missed(cli, record, key, cause):
    valid_record = to_json_lines({"persona": [FACT], "turns": TURNS[:2]})
    for count, expected_code in ((19, 0), (18, 1)):
        result = cli("audit", "-", "--max-rate", 0, "--json", stdin=valid_record * count + record)
        (report,) = result.rows
        assert (result.code, report["checked"], report[key]) == (expected_code, count, 1)
    (failure,) = report["gate_failures"]
    assert "5.3% of the input" in failure and cause in failure and failure in result.err


def test_audit_of_no_turns_has_no_rate_and_writes_no_file(cli):
    result = cli("audit", "-", "--max-rate", 1, "--json", stdin="{oops\n")
    assert (result.code, result.rows[0]["rate"]) == (1, None)
    assert "no turn was checked" in result.err
    assert cli("audit", "-", "--out", "o.jsonl", stdin="{oops\n").code == 2
    assert list(Path().glob("o.*")) == []


def test_unreadable_files_fail_the_audit_and_other_rows_are_kept(cli):
    Path("log.jsonl").write_text(LOGS["lists.jsonl"])
    Path("findings.jsonl").write_text(cli("audit", "log.jsonl").out)
    Path("cut.json").write_text(f"[\n{json.dumps({'messages': OPENAI})},\n{{")
    names = ["missing.jsonl", "cut.json", "findings.jsonl", "log.jsonl"]
    result = cli("audit", *names)
    assert result.code == 2 and "Unreadable files: 3." in result.err
    assert [row["file"] for row in result.rows] == ["cut.json"] * 2 + ["log.jsonl"] * 2
    result = cli("audit", "cut.json", "--max-rate", 1)
    assert result.code == 1 and "not read to their end: 1" in result.err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("log.jsonl --out other.jsonl", "--overwrite"),
        ("log.jsonl --out other.parquet", "--overwrite"),
        ("log.jsonl --out page.parquet", "page.html exists"),
        ("log.jsonl --out log.jsonl --overwrite", "is an input"),
        ("- --html .stdin --overwrite", "is an input"),
        ("log.jsonl --persona me.txt --html me.txt --overwrite", "is an input"),
        ("log.jsonl --compare other.jsonl --out other.jsonl --overwrite", "is an input"),
        ("log.jsonl --out r.jsonl --html r.jsonl", "two outputs"),
        ("log.jsonl --compare other.jsonl", "rows of an audit"),
        ("log.jsonl --compare other.parquet", "other.parquet: "),
    ],
)
def test_invalid_file_arguments_are_refused_before_any_work(cli, monkeypatch, arguments, message):
    monkeypatch.setattr(Checker, "load", lambda *_: pytest.fail("the model was loaded"))
    log = LOGS["sharegpt.jsonl"]
    for name in ("log.jsonl", "other.jsonl", "other.parquet", "page.html", ".stdin"):
        Path(name).write_text(log)
    expected = {path: path.read_bytes() for path in Path().iterdir()}
    result = cli("audit", *arguments.split(), stdin=log)
    assert result.code == 2 and message in result.err
    assert {path: path.read_bytes() for path in Path().iterdir()} == expected


def test_compare_reports_the_difference_overall_and_by_turn(cli):
    before = to_json_lines({"messages": OPENAI}) * 30
    write_findings(Path("before.parquet"), rows := cli("audit", "-", stdin=before).rows)
    write_findings(Path("before.jsonl"), rows)
    after = to_json_lines({"persona": [FACT], "turns": [*TURNS[:3], FACT]}) * 30
    for name in ("before.parquet", "before.jsonl"):
        assert is_findings_file(Path(name))
        result = cli("audit", "-", "--compare", name, "--json", stdin=after)
        (report,) = result.rows
        difference = report["difference"]
        assert difference["low"] < difference["value"] == -0.5 < difference["high"] < 0
        assert "-50.00 percentage points (95% interval" in result.err
    differences = {row["turns"]: row["difference"]["value"] for row in report["tables"]["by_turn"]}
    assert differences == {"all": -0.5, "1-2": 0, "3-4": -1}


def test_requests_of_one_chat_share_a_cluster_and_a_tool_call_is_not_missed_input(cli):
    def create_request(request_id, messages, reply):
        response = {"id": request_id, "object": "chat.completion", "choices": [{"message": reply}]}
        return {"request": {"messages": messages}, "response": response}

    tool_call = {"role": "assistant", "content": None, "tool_calls": [{"id": "call"}]}
    log = to_json_lines(
        create_request("a", OPENAI[:2], OPENAI[2]),
        create_request("b", [OPENAI[0], OPENAI[3]], OPENAI[4]),
        create_request("c", OPENAI[:4], tool_call),
        create_request("d", OPENAI[:4], OPENAI[4]),
    )
    result = cli("audit", "-", "--max-rate", 1, stdin=log)
    first, other, second = (row["cluster"] for row in result.rows)
    assert result.code == 0 and first == second != other


def test_name_in_the_persona_selects_the_bot(cli):
    Path("me.txt").write_text(f"My name is Mira.\n{FACT}")
    result = cli("audit", REGRESSION_LOGS / "roles-bot-first.csv", "--persona", "me.txt")
    assert (result.code, [row["turn"] for row in result.rows]) == (0, [1, 3, 5])


@pytest.mark.parametrize("path", sorted(REGRESSION_LOGS.iterdir()), ids=lambda path: path.name)
def test_regression_log_fails_the_gate_for_the_expected_reason(cli, path):
    Path("dogs.txt").write_text(f"{FACT}\nI live in Oslo.\nI am a nurse.\n")
    arguments = ["audit", path, "--persona", "dogs.txt", "--max-rate", 0]
    result = cli(*arguments)
    assert result.code == 1
    if path.name in EXPECTED_OMISSIONS:
        assert "of the input was unchecked or unread" in result.err
        assert all(text in result.err for text in EXPECTED_OMISSIONS[path.name])
        return
    if path.name in AMBIGUOUS_BOTS:
        assert "--bot" in result.err and f"'{AMBIGUOUS_BOTS[path.name]}'" in result.err
        result = cli(*arguments, "--bot", AMBIGUOUS_BOTS[path.name])
    assert "exceeds 0.00%" in result.err
    for label in ("Conversations with no bot turn", "Unreadable records", "Unreadable files"):
        assert f"{label}: 0." in result.err
    if path.name == "per_request_rows.jsonl":
        assert [row["reply"] for row in result.rows] == ["I have no pets.", "Hello!", "Bye!"]
    if path.name == "ticket.csv":
        assert [row["against"] for row in result.rows] == [None, "earlier turn"]


def test_parquet_matches_json_rows_and_html_report_is_escaped(cli):
    reply = "<script>x</script> I have no pets. \ud800"
    Path("log.jsonl").write_text(
        to_json_lines({"persona": [FACT], "history": ["Pets?"], "reply": reply})
    )
    Path("findings.html").write_text("another page")
    assert cli("audit", "log.jsonl", "--out", "findings.parquet", "--overwrite").out == ""
    assert parquet.read_table("findings.parquet").to_pylist() == cli("audit", "log.jsonl").rows
    page = Path("findings.html").read_text()
    assert "&lt;script&gt;" in page and "<script" not in page
    for text in (f"Contradictions of “{FACT}”", "Rate by turn number", "Turns checked: 1 of 1"):
        assert text in page
    assert is_report_page(Path("findings.html"), "audit")


def test_interrupted_audit_resumes_unless_log_changed(cli, monkeypatch):
    checked_shards, check_shard = [], run.check_shard

    def check_or_interrupt(checker, shard):
        checked_shards.append(shard)
        if len(checked_shards) in (3, 6):
            raise KeyboardInterrupt
        return check_shard(checker, shard)

    monkeypatch.setattr(run, "check_shard", check_or_interrupt)
    for count in (14, 15):
        write_long_log(count)
        assert cli("audit", "log.jsonl", "--out", "o.jsonl").code == 130
    assert "Resuming: 2 parts" in cli("audit", "log.jsonl", "--out", "o.jsonl").err
    assert (len(checked_shards), Path("o.jsonl.parts").exists()) == (7, False)
    assert Path("o.jsonl").read_text() == to_json_lines(*cli("audit", "log.jsonl").rows)


def test_ray_results_match_local_results_after_worker_is_killed(cli, start):
    write_long_log(50)
    output_path = Path("run #1", "o.jsonl")  # in a URL, # would end the path
    process = start("audit", "log.jsonl", "--ray", "local", "--out", output_path)
    while process.poll() is None and not any(output_path.parent.glob("o.jsonl.parts/*.part")):
        time.sleep(0.02)
    assert process.poll() is None, process.stderr.read()
    child_processes = psutil.Process(process.pid).children(recursive=True)
    workers = [
        p for p in child_processes if p.status() != "zombie" and "MapWorker" in p.cmdline()[0]
    ]
    workers[0].kill()
    assert process.communicate(timeout=300)[0] == b"" and process.returncode == 0
    assert output_path.read_text() == to_json_lines(*cli("audit", "log.jsonl").rows)


def test_contradiction_in_the_first_requests_history_fails_the_gate(cli):
    request = {"messages": [*OPENAI, {"role": "user", "content": "Bye!"}]}
    Path("log.jsonl").write_text(to_json_lines({"request": request, "response": "Goodbye."}))
    result = cli("audit", "log.jsonl", "--max-rate", "0")
    assert (result.code, [row["reply"] for row in result.rows if row["flagged"]]) == (1, TURNS[3:])


def test_resumed_audit_checks_again_after_a_rows_persona_file_changed(cli, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    Path("log.jsonl").write_text(to_json_lines({"persona": "me.txt", "turns": TURNS}))
    Path("me.txt").write_text("I like tea.")
    with monkeypatch.context() as patch:
        patch.setattr("incharacter.audit.output.write_findings", interrupt)
        assert cli("audit", "log.jsonl", "--out", "o.jsonl").code == 130
    Path("me.txt").write_text(FACT)
    assert cli("audit", "log.jsonl", "--out", "o.jsonl", "--max-rate", "0").code == 1
