"""`incharacter coherence`: score how well each reply follows from its history."""

from dataclasses import asdict

from incharacter.cli import options
from incharacter.cli.output import print_json
from incharacter.cli.rows import is_regular_file, iter_batches
from incharacter.core.dialogue import Continuation
from incharacter.core.messages import parse_continuation
from incharacter.io.json_rows import read_json_rows
from incharacter.io.records import Row, get_field
from incharacter.zoo.registry import DEFAULT_COHERENCE

_BATCH_SIZE = 64


def coherence(path: options.Input, model: options.CoherenceModel = DEFAULT_COHERENCE) -> None:
    """Score how well replies follow from their dialogues.

    Reads rows of `history` and `reply`, and adds `coherence` (0 to 1) and the other metrics.
    """
    from incharacter.agents.coherence import CoherenceScorer

    def parse_row(row: Row) -> tuple[Row, Continuation]:
        return row, parse_continuation(get_field(row, "history"), get_field(row, "reply"))

    scorer = None
    for batch in iter_batches(
        read_json_rows(path, parse_row), _BATCH_SIZE if is_regular_file(path) else 1
    ):
        scorer = scorer or CoherenceScorer.load(model)
        scores = scorer.score_many([exchange for _, exchange in batch])
        for (row, _), score in zip(batch, scores, strict=True):
            print_json(row | asdict(score))
