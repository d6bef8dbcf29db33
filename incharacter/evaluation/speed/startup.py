"""Time whole commands with a warm page cache: a chat's first reply, and building a bank."""

import json
import sys
from collections.abc import Mapping
from itertools import pairwise
from pathlib import Path

from incharacter.evaluation.speed.process import measure_command
from incharacter.evaluation.speed.workload import Workload
from incharacter.zoo.hub import fetch_base_checkpoint
from incharacter.zoo.registry import STOCK_ENCODER, ModelSpec, resolve_model

_LOAD_SCRIPT = "import sys, sentence_transformers as s; s.CrossEncoder(sys.argv[1])"
_ENCODE_SCRIPT = (
    "import json, sys, sentence_transformers as s; rows = map(json.loads, open(sys.argv[2]));"
    "s.SentenceTransformer(sys.argv[1]).encode([text for row in rows for text in row.values()])"
)
_EXCHANGE_COUNT = 2_000


def time_cold_commands(
    baseline: ModelSpec, workload: Workload, directory: Path
) -> Mapping[str, float]:
    """Time `chat` against loading `baseline`, and `index` against encoding `workload`'s lines.

    The bank and its input are written in `directory`.
    """
    python = [sys.executable, "-c"]
    # The minimum of two runs, so that both commands read from the page cache.
    first_reply_seconds = min(
        measure_command("chat", "--json", stdin_text="Hi!\n").seconds for _ in range(2)
    )
    load_seconds = min(
        measure_command(_LOAD_SCRIPT, fetch_base_checkpoint(baseline), command=python).seconds
        for _ in range(2)
    )
    # The directory's name makes the bank unique, so that it is not cached.
    lines = [directory.name, *workload.lines[:_EXCHANGE_COUNT]]
    rows = (json.dumps({"message": message, "reply": reply}) for message, reply in pairwise(lines))
    (path := directory / "exchanges.jsonl").write_text("\n".join(rows), encoding="utf-8")
    index_seconds = measure_command("index", path, "--out", directory / "bank").seconds
    encoder_path = fetch_base_checkpoint(resolve_model(STOCK_ENCODER, "encoder"))
    encode_seconds = measure_command(_ENCODE_SCRIPT, encoder_path, path, command=python).seconds
    return {
        "start_seconds": first_reply_seconds,
        "start_speedup": load_seconds / first_reply_seconds,
        "index_speedup": encode_seconds / index_seconds,
    }
