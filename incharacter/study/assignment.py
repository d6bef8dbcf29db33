"""Assign a rater's next chat, at random among the slots that keep the study balanced."""

import random
import sqlite3
import time
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from incharacter.study.design import Design
from incharacter.study.store import add_chat

_RANDOM = random.SystemRandom()


class AssignmentSlot(NamedTuple):
    """A combination of system, persona id and chat id that a rater can be assigned."""

    system: str
    persona: int
    chat: int | None = None
    """The chat id. It is None for an unassigned live chat, which is created on assignment."""


def _query_slots(db: sqlite3.Connection, condition: str, value: float) -> list[AssignmentSlot]:
    query = f"SELECT system, persona, chat FROM tasks JOIN chats ON chat = id WHERE {condition}"
    return [AssignmentSlot(*row) for row in db.execute(query, [value])]


def read_occupied_slots(db: sqlite3.Connection, design: Design) -> list[AssignmentSlot]:
    """Return the slots in `db` that are rated, or were active within `design.idle_minutes`.

    The slots of excluded raters are omitted.
    """
    condition = "(marks IS NOT NULL OR touched > ?) AND rater NOT IN (SELECT rater FROM excluded)"
    return _query_slots(db, condition, time.time() - 60 * design.idle_minutes)


def list_available_slots(
    db: sqlite3.Connection, design: Design, occupied: Sequence[AssignmentSlot]
) -> list[AssignmentSlot]:
    """Return the slots in `db` that are below the quota of `design`, counting `occupied`."""
    if design.transcripts:
        rater_counts = Counter(slot.chat for slot in occupied)
        transcript_slots = (
            AssignmentSlot(*row) for row in db.execute("SELECT system, persona, id FROM chats")
        )
        return [
            slot
            for slot in transcript_slots
            if rater_counts[slot.chat] < design.raters_per_transcript
        ]
    chat_counts = Counter(slot.system for slot in occupied)
    personas = [row[0] for row in db.execute("SELECT id FROM personas")]
    incomplete_systems = [
        system for system in design.systems if chat_counts[system] < design.chats_per_system
    ]
    return [
        AssignmentSlot(system, persona) for system in incomplete_systems for persona in personas
    ]


def assign_task(db: sqlite3.Connection, design: Design, rater_id: int) -> bool:
    """Add a task for `rater_id` to `db`, and return whether one was added.

    None is added if the rater has `design.chats_per_rater` tasks or no slot is available.
    """
    assigned, occupied = _query_slots(db, "rater = ?", rater_id), read_occupied_slots(db, design)
    available = [
        slot for slot in list_available_slots(db, design, occupied) if slot not in assigned
    ]
    if not available or len(assigned) >= design.chats_per_rater:
        return False
    rater_system_counts, rater_persona_counts = (
        Counter(slot.system for slot in assigned),
        Counter(slot.persona for slot in assigned),
    )
    chat_counts = Counter(slot.system for slot in occupied)
    slot_counts = Counter(
        slot if design.transcripts else slot._replace(chat=None) for slot in occupied
    )

    def compute_sort_key(slot: AssignmentSlot) -> tuple[float, ...]:
        # Assign every system to a rater before repeating one, so that leniency can be estimated.
        persona_count, slot_count = rater_persona_counts[slot.persona], slot_counts[slot]
        tie_breakers = (
            (slot_count, persona_count, chat_counts[slot.system])
            if design.transcripts
            else (chat_counts[slot.system], persona_count, slot_count)
        )
        return rater_system_counts[slot.system], *tie_breakers, _RANDOM.random()

    slot = min(available, key=compute_sort_key)
    chat = slot.chat or add_chat(db, slot.system, slot.persona)
    db.execute(
        "INSERT INTO tasks (rater, number, chat, touched, asked) VALUES (?, ?, ?, ?, ?)",
        [rater_id, len(assigned) + 1, chat, time.time(), _RANDOM.randint(1, 5)],
    )
    return True
