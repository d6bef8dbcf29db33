"""Maximum input sizes. docs/reference.md lists them."""

from incharacter.core.errors import InputError

TEXT_CHARACTERS = 100_000
PERSONA_FACTS = 10_000
PERSONA_SENTENCES = 50_000
HISTORY_TURNS = 20_000
CANDIDATES = 200_000
BUILT_PAIRS = 2_000_000
LINE_BYTES = 100_000_000
UNPACKED_BYTES = 4_000_000_000
PERSONA_FILE_BYTES = 50_000_000
PERSONA_FILE_LINES = 500_000
CARD_PIXELS = 64_000_000
CHOICES = 128
REQUEST_BYTES = 20_000_000
REQUEST_CANDIDATES = 1_000
WAITING_REQUESTS = 1_000
WAITING_BYTES = 400_000_000
STUDY_REQUEST_BYTES = 50_000
STUDY_MESSAGE_CHARACTERS = 500
STUDY_TURNS = 50
RATER_REQUESTS_PER_MINUTE = 240
ARRIVALS_PER_MINUTE = 1_200


def require_at_most(size: int, limit: int, unit: str) -> None:
    """Raise InputError if `size` exceeds `limit`. `unit` is the plural noun for the message."""
    if size > limit:
        raise InputError(f"too many {unit}: {size:,}, and the limit is {limit:,}")
