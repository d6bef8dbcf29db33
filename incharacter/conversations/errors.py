"""The errors of the conversation reader that a caller may treat separately."""

from incharacter.core.errors import InputError


class UnreadRestError(InputError):
    """The rest of a file cannot be read, and not only one record."""


class AmbiguousBotError(InputError):
    """Neither the roles nor the persona's name identify the bot among a log's speakers."""


class FindingsFileError(InputError):
    """The file holds the findings of `audit`, and is not a log."""
