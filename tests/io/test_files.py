import csv
import io
import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from incharacter import InputError
from incharacter.core import limits
from incharacter.io.json_rows import read_json_rows
from incharacter.io.lines import read_lines
from incharacter.io.output import write_atomically, write_json
from incharacter.io.records import get_field, require_format
from incharacter.io.tables import read_table_rows


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("files") / "rows"


def parse_json_bytes(path, data):
    path.write_bytes(data)
    return list(read_json_rows(path, dict))


def parse_table_bytes(path, data):
    path.write_bytes(data)
    return list(read_table_rows(path, dict, [("a", "b")]))


@pytest.mark.parametrize("line_ending", [b"\n", b"\r\n", b"\r"])
def test_line_endings_and_the_byte_order_mark_are_stripped(path, line_ending):
    path.write_bytes(b"\xef\xbb\xbfone" + line_ending + line_ending + b"two")
    assert list(read_lines(path)) == [(1, "one"), (2, ""), (3, "two")]


def test_a_dash_is_standard_input(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(b"{}\nnope\n")))
    with pytest.raises(InputError, match="standard input, line 2: not valid JSON"):
        list(read_json_rows(Path("-"), dict))


def test_unreadable_paths_and_long_lines_are_reported(path, monkeypatch):
    for unreadable in (path.parent, path.parent / "missing"):
        with pytest.raises(InputError, match="can't read"):
            list(read_lines(unreadable))
    monkeypatch.setattr(limits, "LINE_BYTES", 10)
    with pytest.raises(InputError, match="line 2: too many bytes"):
        parse_json_bytes(path, b'{}\n{"a": "long enough"}')


@given(st.lists(st.dictionaries(st.text(max_size=4), st.text(max_size=8), max_size=3), max_size=4))
def test_json_lines_and_arrays_give_the_same_rows(path, rows):
    lines = "\n\n".join(json.dumps(row, ensure_ascii=False) for row in rows)
    assert parse_json_bytes(path, lines.encode()) == rows
    assert parse_json_bytes(path, json.dumps(rows, indent=1).encode()) == rows


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b'{}\n\n{"a": }', "line 3: not valid JSON"),
        (b"[\n{},\n{,}\n]", "line 3: not valid JSON"),
        (b"[{}, 3]", "item 2: expected a JSON object"),
        (b"[" * 200_000, "nested too deeply"),
        ("{}".encode("utf-16"), "Save the file as UTF-8"),
    ],
    ids=range(5),
)
def test_invalid_json_error_gives_the_location(path, data, message):
    with pytest.raises(InputError, match=message):
        parse_json_bytes(path, data)


CELLS = st.text('xé ,;|\t"\n', min_size=1, max_size=8).map(lambda text: f"<{text}>")


@given(st.lists(st.tuples(CELLS, CELLS), max_size=4), st.sampled_from(",;|\t"))
def test_tables_parse_with_any_separator_and_a_title_row(path, rows, separator):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows([["Export"], [], [" A", "B "], *rows])
    assert parse_table_bytes(path, text.getvalue().encode()) == [{"a": a, "b": b} for a, b in rows]


def test_a_space_may_come_before_a_quoted_cell(path):
    assert parse_table_bytes(path, b'a, "b"\n1, "x, y"') == [{"a": "1", "b": "x, y"}]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", 'no header row.*"a,b"'),
        (b"a,b,a\n1,2,3", 'line 1: two columns are called "a"'),
        (b'a,b\n"1\n1",2\n1,2,3', "line 4: more cells than columns"),
        (b'a,b\n1,"open\n2,3', "line 2: .*quotes"),
        (b"a,b\n" + b"1,2\n" * 30 + b"\xff", "^[^,]*, line 32: this is not UTF-8"),
    ],
    ids=range(5),
)
def test_invalid_table_error_gives_the_location(path, data, message):
    with pytest.raises(InputError, match=message):
        parse_table_bytes(path, data)


@given(st.binary(max_size=30) | st.text('[]{}",:1\n\r\0 ', max_size=30).map(str.encode))
def test_any_bytes_give_rows_or_an_input_error(path, data):
    for parse_bytes, prefix in (
        (parse_json_bytes, b""),
        (parse_table_bytes, b""),
        (parse_table_bytes, b"a,b\n"),
    ):
        with suppress(InputError):
            assert all(isinstance(row, dict) for row in parse_bytes(path, prefix + data))


@pytest.mark.parametrize("name", ["chat_id", " Chat ID ", "chat-id", "chatId", "CHAT_ID"])
def test_field_lookup_ignores_case_and_separators(name):
    assert get_field({name: 0}, "other", "chat_id") == 0


def test_an_interrupted_write_keeps_the_old_file(tmp_path):
    path = tmp_path / "new" / "value.json"
    write_json(path, "old")
    with pytest.raises(KeyboardInterrupt), write_atomically(path) as temporary_path:
        temporary_path.write_text("half")
        raise KeyboardInterrupt
    assert list(path.parent.iterdir()) == [path]
    assert json.loads(path.read_text()) == "old"


def test_concurrent_writes_to_one_file_are_atomic(tmp_path):
    path = tmp_path / "value.json"
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda number: write_json(path, [number] * 500), range(100)))
    assert len(set(json.loads(path.read_text()))) == 1


def test_unwritable_path_raises_an_input_error(tmp_path):
    (tmp_path / "file").touch()
    for path in (tmp_path / "file" / "below", tmp_path):
        with pytest.raises(InputError, match="can't write"):
            write_json(path, 1)


@pytest.mark.parametrize(
    ("version", "message"), [(3, "Upgrade"), (None, "damaged"), (True, "damaged")]
)
def test_unknown_formats_are_rejected(version, message):
    with pytest.raises(InputError, match=message):
        require_format(version, 2, "bank.json")
