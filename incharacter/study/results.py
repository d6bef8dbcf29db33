"""A snapshot of a study's data, read in one transaction."""

import json
from collections import Counter
from dataclasses import dataclass
from typing import Any

from incharacter.core.dialogue import Dialogue
from incharacter.study.assignment import read_occupied_slots
from incharacter.study.design import Design
from incharacter.study.platforms import SIMULATED
from incharacter.study.raters import Mark
from incharacter.study.store import Store, read_chat


@dataclass(frozen=True)
class Rater:
    """A rater's identifiers, completion code and exclusion status."""

    name: str
    """A pseudonym."""
    platform: str
    worker: str | None
    assignment: str | None
    code: str | None
    excluded: str | None
    """The reason for exclusion, or None."""


@dataclass(frozen=True)
class Rating:
    """One rater's scores for one chat."""

    rater: Rater
    chat: int
    system: str
    persona_score: int
    marks: tuple[Mark, ...]


@dataclass(frozen=True)
class Results:
    """The design, raters, chats and ratings of a study."""

    design: Design
    raters: list[Rater]
    chats: dict[int, tuple[str, Dialogue]]
    ratings: list[Rating]
    occupied_counts: Counter[str]
    """The number of rated or in-progress slots of each system."""

    @classmethod
    def read(cls, store: Store) -> Results:
        """Read the results from `store` in one transaction."""
        with store.begin_transaction() as db:
            rater_rows = db.execute(
                "SELECT id, platform, worker, assignment, code, reason"
                " FROM raters LEFT JOIN excluded ON rater = id ORDER BY id"
            )
            raters = {row[0]: Rater(f"rater-{row[0]:04}", *row[1:]) for row in rater_rows}
            chats = {row[0]: read_chat(db, row[0]) for row in db.execute("SELECT id FROM chats")}
            query = "SELECT rater, chat, persona_score, marks FROM tasks WHERE marks IS NOT NULL"
            ratings = [
                Rating(raters[r], c, chats[c][0], score, tuple(Mark(*m) for m in json.loads(marks)))
                for r, c, score, marks in db.execute(f"{query} ORDER BY chat, rater")
            ]
            occupied_counts = Counter(slot.system for slot in read_occupied_slots(db, store.design))
        return cls(store.design, list(raters.values()), chats, ratings, occupied_counts)

    @property
    def included_ratings(self) -> list[Rating]:
        """The ratings by raters who are not excluded."""
        return [rating for rating in self.ratings if not rating.rater.excluded]

    @property
    def simulated(self) -> bool:
        """Whether any rater is simulated."""
        return any(rater.platform == SIMULATED for rater in self.raters)

    @property
    def target_counts(self) -> dict[str, int]:
        """The planned number of ratings of each system, in the design's order."""
        if not self.design.transcripts:
            return dict.fromkeys(self.design.systems, self.design.chats_per_system)
        transcript_counts = Counter(system for system, _ in self.chats.values())
        return {
            system: count * self.design.raters_per_transcript
            for system, count in transcript_counts.items()
        }

    def summarize_status(self) -> dict[str, Any]:
        """Return the rating counts per system, the rater counts, and whether the study is done."""
        rated_counts = Counter(rating.system for rating in self.included_ratings)
        systems = {
            name: {
                "rated": rated_counts[name],
                "in_progress": self.occupied_counts[name] - rated_counts[name],
                "wanted": count,
            }
            for name, count in self.target_counts.items()
        }
        raters = {
            "joined": len(self.raters),
            "finished": sum(rater.code is not None for rater in self.raters),
            "excluded": sum(rater.excluded is not None for rater in self.raters),
        }
        complete = all(rated_counts[name] >= count for name, count in self.target_counts.items())
        return {"systems": systems, "raters": raters, "complete": complete}
