"""Count how much of an audit's input was read and checked."""

from collections import Counter
from collections.abc import Iterator

from incharacter.audit.shards import Finding
from incharacter.conversations.conversation import Conversation
from incharacter.nli.checker import NO_PREMISES

_MAX_REPORTED_ERRORS = 200


class Coverage:
    """Running counts of the turns, conversations, records and files of an audit."""

    def __init__(self) -> None:
        self.turn_count = self.without_persona_count = 0
        self.conversation_count = self.without_bot_turn_count = 0
        self.unreadable_record_count = self.unreadable_file_count = 0
        self.reason_counts: Counter[str] = Counter()
        """The number of unchecked turns for each reason."""
        self.errors: list[str] = []
        """The messages of the first errors."""
        self._unreadable_table_row_count = self._compared_opening_count = 0

    @property
    def checked_count(self) -> int:
        return self.turn_count - self.reason_counts.total()

    @property
    def missed_fraction(self) -> float:
        """The estimated fraction of the input, in bot turns, that was unchecked or unreadable.

        An unreadable table row counts as one turn. Any other unreadable record, and a conversation
        with no bot turn, counts as a conversation of mean length. The first bot turn of a
        conversation without a persona is not missed if a later turn is compared with it.
        """
        if not self.turn_count:
            return 1.0
        mean_length = self.turn_count / (self.conversation_count - self.without_bot_turn_count)
        row_count = self._unreadable_table_row_count
        unread_count = row_count + mean_length * (
            self.unreadable_record_count - row_count + self.without_bot_turn_count
        )
        opening_count = min(self._compared_opening_count, self.reason_counts[NO_PREMISES])
        missed_count = self.reason_counts.total() - opening_count + unread_count
        return missed_count / (self.turn_count + unread_count)

    def add_conversation(self, conversation: Conversation) -> None:
        """Count `conversation`, to which the default persona has been applied."""
        bot_indices = [
            index
            for index, turn in enumerate(conversation.dialogue.turns)
            if turn.speaker == "bot" and turn.text.strip()
        ]
        if conversation.first_new_index > max(bot_indices, default=0):
            return  # a logged request whose response has no text, such as a tool call
        self.conversation_count += 1
        if not bot_indices:
            self.without_bot_turn_count += 1
        elif len(bot_indices) > 1 and not conversation.dialogue.persona.facts:
            self._compared_opening_count += bot_indices[1] >= conversation.first_new_index

    def add_finding(self, finding: Finding) -> None:
        """Count the bot turn of `finding`."""
        self.turn_count += 1
        self.without_persona_count += not finding["has_persona"]
        if finding["status"] == "unchecked":
            self.reason_counts[finding["reason"]] += 1

    def add_unreadable_record(self, message: str, is_table_row: bool) -> None:
        """Count a record that was skipped with the error `message`."""
        self.unreadable_record_count += 1
        self._unreadable_table_row_count += is_table_row
        if len(self.errors) < _MAX_REPORTED_ERRORS:
            self.errors.append(message)

    def add_unreadable_file(self, message: str) -> None:
        """Count a file that was not read to its end, because of the error `message`."""
        self.unreadable_file_count += 1
        self.errors.append(message)

    def list_omissions(self) -> list[tuple[str, int]]:
        """Return the label and the count, which may be 0, of each kind of unaudited input."""
        return [
            *((f"turns unchecked ({reason})", n) for reason, n in self.reason_counts.most_common()),
            ("conversations with no bot turn", self.without_bot_turn_count),
            ("unreadable records", self.unreadable_record_count),
            ("unreadable files", self.unreadable_file_count),
        ]

    def iter_notes(self) -> Iterator[str]:
        """Yield the sentences that state the counts."""
        yield f"Turns checked: {self.checked_count:,} of {self.turn_count:,}."
        for label, count in self.list_omissions():
            yield f"{label[0].upper()}{label[1:]}: {count:,}."
        if self.without_persona_count:
            yield f"Turns with no persona: {self.without_persona_count:,}. --persona sets one."
