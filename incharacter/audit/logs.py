"""Read an audit's logs, so that an error in one file does not affect the others."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from incharacter.audit.coverage import Coverage
from incharacter.conversations.conversation import Conversation
from incharacter.conversations.reader import UnreadRestError, read_conversations
from incharacter.conversations.unlogged_replies import append_unlogged_replies
from incharacter.core.cache import compute_file_digest
from incharacter.core.errors import InputError
from incharacter.io.lines import ErrorHandler
from incharacter.io.tables import is_table


@dataclass(frozen=True)
class Log:
    """A log file. `name`, which the findings report, differs from `path` for a spooled pipe."""

    name: str
    path: Path

    def compute_checksum(self) -> str | None:
        """Return the file's digest, or None if it cannot be read."""
        try:
            return compute_file_digest(self.path) if self.path.is_file() else None
        except OSError:
            return None

    def read_conversations(
        self, bot: str | None, persona_name: str, coverage: Coverage, on_error: ErrorHandler
    ) -> Iterator[Conversation]:
        """Yield the readable conversations. Count each error in `coverage`, and call `on_error`."""
        is_unreadable = False

        def handle_error(error: InputError) -> None:
            nonlocal is_unreadable
            message = str(error)
            if str(self.path) in message:
                message = message.replace(str(self.path), self.name, 1)
            else:
                message = f"{self.name}: {message}"
            if not isinstance(error, UnreadRestError):
                coverage.add_unreadable_record(message, is_table(self.path))
            elif not is_unreadable:
                is_unreadable = True
                coverage.add_unreadable_file(message)
            on_error(InputError(message))

        try:
            yield from append_unlogged_replies(
                read_conversations(self.path, handle_error, bot, persona_name=persona_name)
            )
        except InputError as error:
            handle_error(UnreadRestError(str(error)))
