"""A study's directory. All data is in one SQLite file, and each commit is durable on return."""

import json
import os
import re
import secrets
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from incharacter.core.dialogue import Dialogue, Turn
from incharacter.core.errors import InCharacterError, InputError
from incharacter.io.output import write_atomically
from incharacter.io.overwrite import Output
from incharacter.io.records import require_format
from incharacter.personas.parser import parse_persona
from incharacter.study.design import LIVE_CHAT_SETTINGS, Design, read_personas, read_transcripts

FORMAT = 1
DATABASE_FILE, SECRET_FILE = "study.db", "secret.txt"
_TIMEOUT_SECONDS = 30


class StoreError(InCharacterError):
    """The study database cannot be read or written."""


class Store:
    """The existing study in `directory`."""

    def __init__(self, directory: Path) -> None:
        self.directory, self._path = directory, directory / DATABASE_FILE
        if not self._path.is_file():
            raise InputError(
                f"{directory} holds no study. Create one with: incharacter study create"
            )
        with self.begin_transaction() as db:
            require_format(db.execute("PRAGMA user_version").fetchone()[0], FORMAT, self._path)
            self.design = Design.model_validate_json(
                db.execute("SELECT json FROM design").fetchone()[0]
            )

    @classmethod
    def create(cls, directory: Path, design: Design, overwrite: bool = False) -> Store:
        """Create a study with `design` in `directory`, and return its store.

        Personas and transcripts are copied, so that later edits to them cannot change the study.
        With `overwrite`, it replaces a study that no rater has joined.
        """
        require_no_study(directory, overwrite)
        personas, transcripts = read_personas(design), dict.fromkeys(read_transcripts(design))
        if not (personas or transcripts):
            raise InputError("the transcript files are empty")
        with write_atomically(directory / SECRET_FILE, private=True) as temporary_path:
            temporary_path.write_text(secrets.token_urlsafe(24) + "\n", encoding="utf-8")
        with (
            write_atomically(directory / DATABASE_FILE, private=True) as temporary_path,
            closing(_open_database(temporary_path)) as db,
            db,
        ):
            db.executescript(Path(__file__).with_name("schema.sql").read_text("utf-8"))
            excluded_fields = LIVE_CHAT_SETTINGS if transcripts else None
            db.execute(
                "INSERT INTO design VALUES (?)",
                [design.model_dump_json(exclude=excluded_fields)],
            )
            for facts in personas:
                _get_or_add_persona(db, facts)
            for system, dialogue in transcripts:
                chat_id = add_chat(db, system, _get_or_add_persona(db, dialogue.persona.facts))
                add_turns(db, chat_id, 0, dialogue.turns)
        return cls(directory)

    @property
    def secret(self) -> str:
        """The password of the results pages."""
        if not (secret := (self.directory / SECRET_FILE).read_text(encoding="utf-8").strip()):
            raise InputError(
                f"{self.directory / SECRET_FILE} is empty. Write a long random string to it."
            )
        return secret

    @contextmanager
    def begin_transaction(self, begin_statement: str = "BEGIN") -> Iterator[sqlite3.Connection]:
        """Yield a connection with a consistent snapshot, in a transaction of `begin_statement`."""
        try:
            with closing(_open_database(self._path)) as db, db:
                db.row_factory = sqlite3.Row
                db.execute("PRAGMA foreign_keys = ON")
                db.execute(begin_statement)
                yield db
        except sqlite3.DatabaseError as error:
            raise StoreError(
                f"can't use {self._path}: {error}. Check the file and the free disk space."
            ) from None

    @contextmanager
    def begin_write_transaction(self) -> Iterator[sqlite3.Connection]:
        """Yield a connection that holds the write lock, so its reads stay valid until commit."""
        with self.begin_transaction("BEGIN IMMEDIATE") as db:
            yield db


def require_no_study(directory: Path, overwrite: bool) -> None:
    """Raise InputError if `directory` holds a study. With `overwrite`, only if it has raters."""
    if not (directory / DATABASE_FILE).exists():
        return
    if not overwrite:
        raise InputError(
            f"{directory} already holds a study. Choose another directory, or give `overwrite` "
            "if no rater has joined."
        )
    with Store(directory).begin_transaction() as db:
        if db.execute("SELECT count(*) FROM raters").fetchone()[0]:
            raise InputError(
                f"{directory} holds a study with raters, which is never replaced. "
                "Choose another directory."
            )


def list_store_outputs(directory: Path) -> list[Output]:
    """Return the outputs of `Store.create` in `directory`."""
    return [
        Output(directory, is_directory=True),
        Output(directory / DATABASE_FILE),
        Output(directory / SECRET_FILE, _is_generated_secret),
    ]


def _is_generated_secret(path: Path) -> bool:
    """Return whether `path` has the form and the permissions that `Store.create` gives a secret."""
    is_private = os.name == "nt" or not path.stat().st_mode & 0o077
    return is_private and bool(re.fullmatch(rb"[\w-]{32}\r?\n", path.read_bytes()))


def _open_database(path: Path) -> sqlite3.Connection:
    db = sqlite3.connect(path, timeout=_TIMEOUT_SECONDS)
    try:
        # A rollback journal keeps every commit in the one file, so a copy is complete.
        db.execute("PRAGMA synchronous = EXTRA")
        db.execute("PRAGMA fullfsync = ON")  # on macOS, fsync leaves data in the drive's cache
    except sqlite3.Error:
        db.close()
        raise
    return db


def _get_or_add_persona(db: sqlite3.Connection, facts: Sequence[str]) -> int:
    db.execute(
        "INSERT OR IGNORE INTO personas (facts) VALUES (?)", [facts_json := json.dumps(facts)]
    )
    return int(db.execute("SELECT id FROM personas WHERE facts = ?", [facts_json]).fetchone()[0])


def add_chat(db: sqlite3.Connection, system: str, persona_id: int) -> int:
    """Insert a chat of `system` and `persona_id` into `db`, and return its id."""
    cursor = db.execute("INSERT INTO chats (system, persona) VALUES (?, ?)", [system, persona_id])
    assert cursor.lastrowid
    return cursor.lastrowid


def add_turns(
    db: sqlite3.Connection, chat_id: int, start_index: int, turns: Iterable[Turn]
) -> None:
    """Insert `turns` into chat `chat_id` of `db`, numbered from `start_index`.

    Existing turns are not overwritten, so a repeated submission has no effect.
    """
    rows = [
        (chat_id, number, turn.speaker, turn.text.encode(errors="replace").decode())
        for number, turn in enumerate(turns, start_index)
    ]
    db.executemany("INSERT OR IGNORE INTO turns VALUES (?, ?, ?, ?)", rows)


def read_chat(db: sqlite3.Connection, chat_id: int) -> tuple[str, Dialogue]:
    """Return the system name and dialogue of chat `chat_id` in `db`."""
    system, facts = db.execute(
        "SELECT system, facts FROM chats JOIN personas ON persona = personas.id WHERE chats.id = ?",
        [chat_id],
    ).fetchone()
    turns = db.execute("SELECT speaker, text FROM turns WHERE chat = ? ORDER BY number", [chat_id])
    return system, Dialogue(tuple(Turn(*row) for row in turns), parse_persona(json.loads(facts)))
