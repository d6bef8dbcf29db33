"""A rater's progress through a study. Each step is idempotent."""

import json
import secrets
import sqlite3
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from incharacter.core.dialogue import Dialogue, Turn
from incharacter.core.errors import InputError
from incharacter.study.assignment import assign_task, list_available_slots, read_occupied_slots
from incharacter.study.platforms import Arrival
from incharacter.study.store import Store, add_turns, read_chat

type Stage = Literal["quiz", "unqualified", "chat", "rate", "done", "full"]


class Mark(NamedTuple):
    """A rater's two labels for one reply."""

    consistent: bool
    contradicts: bool


@dataclass(frozen=True)
class Task:
    """A chat assigned to a rater. `number` counts that rater's tasks from 1."""

    number: int
    chat: int
    system: str
    dialogue: Dialogue
    attention_answer: int
    """The expected answer to the attention check."""

    @property
    def reply_count(self) -> int:
        """The number of bot turns in the dialogue."""
        return sum(turn.speaker == "bot" for turn in self.dialogue.turns)


@dataclass(frozen=True)
class Progress:
    """A rater's current stage, with the unrated task or the completion code."""

    rater_id: int
    arrival: Arrival
    stage: Stage
    task: Task | None = None
    code: str | None = None


class Raters:
    """Reads and updates the raters of the study in `store`."""

    def __init__(self, store: Store) -> None:
        self._store, self._design = store, store.design

    def has_available_slot(self) -> bool:
        """Return whether a new rater could be assigned a task."""
        with self._store.begin_transaction() as db:
            return bool(
                list_available_slots(db, self._design, read_occupied_slots(db, self._design))
            )

    def find_existing_token(self, arrival: Arrival, cookie_token: str | None) -> str | None:
        """Return the token of the rater that matches `arrival`, or None for a new rater.

        A worker id is not secret, so the assignment id or `cookie_token` must match too.
        """
        with self._store.begin_transaction() as db:
            row = db.execute(
                "SELECT * FROM raters WHERE platform = ?"
                " AND (worker = ? OR (worker IS NULL AND ? IS NULL AND token = ?))",
                [arrival.platform, arrival.worker, arrival.worker, cookie_token],
            ).fetchone()
        if row is None:
            return None
        if row["token"] == cookie_token or (row["assignment"] or "") == arrival.assignment:
            if arrival.assignment not in (None, row["assignment"]):  # the task was accepted again
                with self._store.begin_write_transaction() as db:
                    statement = "UPDATE raters SET assignment = ? WHERE id = ? AND code IS NULL"
                    db.execute(statement, [arrival.assignment, row["id"]])
            return str(row["token"])
        raise InputError("You have joined this study already. Go on from the link that you used.")

    def add_rater(self, arrival: Arrival, token: str) -> str:
        """Register `arrival` with `token`, unless already registered. Return the stored token."""
        with self._store.begin_write_transaction() as db:
            db.execute(
                "INSERT OR IGNORE INTO raters"
                " (token, platform, worker, assignment, submit_to, joined)"
                " VALUES (?, ?, ?, ?, ?, ?)",
                [token, *arrival, time.time()],
            )
        return self.find_existing_token(arrival, token) or token

    def read_progress(self, token: str) -> Progress | None:
        """Return the progress of the rater with `token`, or None if `token` is unknown."""
        with self._store.begin_transaction() as db:
            rater = db.execute("SELECT * FROM raters WHERE token = ?", [token]).fetchone()
            if rater is None:
                return None
            task = _read_unrated_task(db, rater["id"])
        stage: Stage = "done" if rater["code"] else "full"
        if not rater["passed_quiz"]:
            stage = "quiz" if rater["passed_quiz"] is None else "unqualified"
        elif task:
            is_chatting = not self._design.transcripts and task.reply_count < self._design.turns
            stage = "chat" if is_chatting else "rate"
        arrival = Arrival(*(rater[name] for name in Arrival._fields))
        return Progress(rater["id"], arrival, stage, task, rater["code"])

    def save_quiz_result(self, rater_id: int, passed: bool) -> None:
        """Store the first quiz result of `rater_id`, and assign a task if `passed`."""
        with self._store.begin_write_transaction() as db:
            statement = "UPDATE raters SET passed_quiz = ? WHERE id = ? AND passed_quiz IS NULL"
            if db.execute(statement, [passed, rater_id]).rowcount and passed:
                assign_task(db, self._design, rater_id)

    def retry_assignment(self, rater_id: int) -> None:
        """Assign a task to `rater_id` if it has none, since a slot may have become available."""
        with self._store.begin_write_transaction() as db:
            if not db.execute("SELECT 1 FROM tasks WHERE rater = ?", [rater_id]).fetchone():
                assign_task(db, self._design, rater_id)

    def add_exchange(self, rater_id: int, task: Task, message: str, reply: str) -> None:
        """Append `message` and `reply` to the chat of `task`, and mark `rater_id` as active."""
        with self._store.begin_write_transaction() as db:
            exchange = [Turn("partner", message), Turn("bot", reply)]
            add_turns(db, task.chat, len(task.dialogue.turns), exchange)
            statement = (
                "UPDATE tasks SET touched = ? WHERE rater = ? AND number = ? AND marks IS NULL"
            )
            db.execute(statement, [time.time(), rater_id, task.number])

    def save_rating(
        self,
        rater_id: int,
        task: Task,
        persona_score: int,
        marks: Sequence[Mark],
        attention_response: int,
    ) -> None:
        """Store the first rating of `task` by `rater_id`, and assign the next task or a code.

        The rating consists of `persona_score`, `marks` (one per reply) and `attention_response`.
        """
        with self._store.begin_write_transaction() as db:
            updated_count = db.execute(
                "UPDATE tasks SET persona_score = ?, marks = ?, answered = ?, touched = ?"
                " WHERE rater = ? AND number = ? AND marks IS NULL",
                [
                    persona_score,
                    json.dumps(marks),
                    attention_response,
                    time.time(),
                    rater_id,
                    task.number,
                ],
            ).rowcount
            if updated_count and not assign_task(db, self._design, rater_id):
                code = secrets.token_hex(4).upper()
                db.execute("UPDATE raters SET code = ? WHERE id = ?", [code, rater_id])


def _read_unrated_task(db: sqlite3.Connection, rater_id: int) -> Task | None:
    row = db.execute("SELECT * FROM tasks WHERE rater = ? AND marks IS NULL", [rater_id]).fetchone()
    if row is None:
        return None
    return Task(row["number"], row["chat"], *read_chat(db, row["chat"]), row["asked"])
