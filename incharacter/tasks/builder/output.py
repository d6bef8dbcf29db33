"""Write a built data set in Dialogue NLI's layout, so that it is a valid data directory."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path

from incharacter.core.errors import InputError
from incharacter.io.output import is_stream, write_atomically, write_json
from incharacter.io.overwrite import Output, starts_with_json_row
from incharacter.io.partial_files import is_partial_file
from incharacter.io.records import Row
from incharacter.tasks.builder.build import BuiltDataset
from incharacter.tasks.builder.generate import Pair
from incharacter.tasks.builder.triples import serialize_triple
from incharacter.tasks.datasets import CONSISTENCY_SETS, DATASET_DIRECTORIES, DNLI_SPLITS

FORMAT_VERSION = 1
MANIFEST = "build.json"
_OFFICIAL_LABELS = {"entailment": "positive", "neutral": "neutral", "contradiction": "negative"}


def list_build_outputs(output_path: Path, pairs_only: bool) -> list[Output]:
    """Return the outputs of `write_pairs` if `pairs_only`, and otherwise of `write_dataset`."""
    if output_path.exists() and output_path.is_dir() == pairs_only:
        expected = "a file with `pairs_only`" if pairs_only else "a directory without `pairs_only`"
        raise InputError(f"{output_path} has the wrong type: `output_path` must be {expected}")
    if pairs_only:
        return [Output(output_path, _is_pairs_file)]
    paths = [
        output_path / MANIFEST,
        *(_get_split_path(output_path, split) for split in DNLI_SPLITS),
        *(_get_reranking_path(output_path, name) for name in CONSISTENCY_SETS),
    ]
    # The official data has the same file names and keys, so only the manifest identifies a build.
    return [Output(output_path, is_directory=True)] + [
        Output(path, lambda _: _is_manifest(output_path / MANIFEST)) for path in paths
    ]


def require_no_earlier_output(output_path: Path, force: bool) -> None:
    """Raise `InputError` unless `output_path` is unused or, with `force`, an earlier build."""
    if output_path.is_dir():
        if all(map(is_partial_file, output_path.iterdir())):
            return
        if not (output_path / MANIFEST).is_file():
            raise InputError(
                f"{output_path} contains other files. Choose a new or empty directory, or give "
                "`overwrite`."
            )
    elif is_stream(output_path) or not (output_path.exists() and output_path.stat().st_size):
        return
    if not force:
        raise InputError(f"{output_path} exists. Set `force` to replace it.")


def write_pairs(path: Path, pairs: Iterable[Pair]) -> None:
    """Write `pairs` to the JSON Lines file `path`."""
    _write_or_delete(path, _format_json_lines(map(_to_plain_row, pairs)))


def write_dataset(
    output_directory: Path, dataset: BuiltDataset, settings: Mapping[str, object]
) -> None:
    """Write `dataset` to `output_directory`, with a manifest that records `settings`."""
    # The manifest is written first, so that an interrupted build can be replaced.
    write_json(output_directory / MANIFEST, {"format": FORMAT_VERSION, **settings})
    for split in DNLI_SPLITS:
        rows = [
            json.dumps(_to_official_row(pair, f"dialogue_nli_{split}_{index}"))
            for index, pair in enumerate(dataset.pairs.get(split, ()))
        ]
        array = "[" + ",\n".join(rows) + "]\n" if rows else ""
        _write_or_delete(_get_split_path(output_directory, split), array)
    for name in CONSISTENCY_SETS:
        lines = _format_json_lines(dataset.reranking.get(name, ()))
        _write_or_delete(_get_reranking_path(output_directory, name), lines)


def _get_split_path(directory: Path, split: str) -> Path:
    return directory / DATASET_DIRECTORIES["dnli"][0] / f"dialogue_nli_{split}.jsonl"


def _get_reranking_path(directory: Path, name: str) -> Path:
    return directory / DATASET_DIRECTORIES["consistency"][0] / f"valid_{name}.jsonl"


def _is_manifest(path: Path) -> bool:
    manifest = json.loads(path.read_bytes())
    return isinstance(manifest, dict) and {"format", "inputs", "held_out"} <= manifest.keys()


def _is_pairs_file(path: Path) -> bool:
    keys = ("sentence1", "sentence2", "label", "dtype")
    return starts_with_json_row(path, keys) and not starts_with_json_row(path, ["triple1"])


def _to_plain_row(pair: Pair) -> Row:
    texts = {"sentence1": pair.first.text, "sentence2": pair.second.text}
    return {**texts, "label": pair.label, "dtype": pair.dtype}


def _to_official_row(pair: Pair, row_id: str) -> Row:
    return _to_plain_row(pair) | {
        "label": _OFFICIAL_LABELS[pair.label],
        "triple1": serialize_triple(pair.first.triple),
        "triple2": serialize_triple(pair.second.triple),
        "id": row_id,
    }


def _format_json_lines(rows: Iterable[Row]) -> str:
    return "".join(json.dumps(row) + "\n" for row in rows)


def _write_or_delete(path: Path, text: str) -> None:
    """Write `text` to `path`, or delete `path` if `text` is empty.

    An earlier build's file must not remain: its sentences may now be in the training split.
    """
    if not text:
        if not is_stream(path):
            path.unlink(missing_ok=True)
        return
    with write_atomically(path) as temporary_path:
        temporary_path.write_text(text, encoding="utf-8", newline="\n")
