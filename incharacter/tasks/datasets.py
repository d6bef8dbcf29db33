"""The benchmark data sets: their paths in a data directory, and a loader for each."""

import hashlib
import os
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from platformdirs import user_data_path

from incharacter.conversations.convai2 import Episode, read_episodes
from incharacter.core.cache import compute_file_digest
from incharacter.core.errors import InputError
from incharacter.tasks import mutual
from incharacter.tasks.consistency import read_consistency
from incharacter.tasks.decode import DecodeExample, read_decode
from incharacter.tasks.examples import LabelledPair, RankingExample, iter_ranking_examples
from incharacter.tasks.mutual import MutualExample
from incharacter.tasks.pairs import read_pairs
from incharacter.tasks.ratings import RatedReply, read_ratings

CONSISTENCY_SETS = ("havenot", "likedislike", "attributes")
CONVAI2_PERSONAS, CONVAI2_WORDINGS = ("self", "both"), ("original", "revised")
# Each split, with the number of examples in its official release.
CONVAI2_SPLITS = {"train": 131_438, "valid": 7_801}
DNLI_SPLITS = {"train": 310_110, "dev": 16_500, "test": 16_500, "verified_test": 12_376}
MUTUAL_SPLITS = {"train": 7_088, "dev": 886, "test": 886}
DECODE_SPLITS = {"train": 27_184, "dev": 4_026, "test": 4_216, "human-bot": 764}
GRADE_RATINGS = 1_200

DATASET_DIRECTORIES = {
    "convai2": ("convai2", "ConvAI2"),
    "dnli": ("dialogue_nli", "dnli"),
    "consistency": ("dialogue_nli_evaluation", "dialogue_nli", "dnli"),
    "mutual": ("mutual", "MuTual*"),
    "decode": ("decode", "decode_v*"),
}
"""Each set's search path: our directory, then those that its archive or ParlAI creates."""
RELEASE_SUBDIRECTORY = "release"
"""The subdirectory that `incharacter data` writes. It takes precedence over any other copy."""


class MissingDataError(InputError):
    """A split's files are not in the data directory."""


@dataclass(frozen=True)
class Split[T]:
    """The examples of one data set split, with their provenance."""

    name: str
    examples: list[T]
    official_count: int | None
    checksum: str
    """SHA-256 of the file that was read, or of MuTual's files in numeric order."""

    @property
    def partial(self) -> bool:
        """Whether the split has fewer examples than the official release."""
        return self.official_count is not None and len(self.examples) < self.official_count


def data_folder(given: Path | None = None) -> Path:
    """Return the data directory: `given`, else INCHARACTER_DATA, else the platform default."""
    directory = (
        given or os.environ.get("INCHARACTER_DATA") or user_data_path("incharacter") / "data"
    )
    return Path(directory).expanduser()


def load_convai2(
    data: Path, split: str = "valid", personas: str = "self", wording: str = "original"
) -> Split[RankingExample]:
    """Load a ConvAI2 split as one ranking example per bot turn.

    The examples have no candidates if only the `_no_cands` file exists.

    Args:
        data: The data directory.
        split: "train" or "valid".
        personas: "self" for the bot's persona only, or "both".
        wording: "original" or "revised" persona sentences.
    """
    path = _find_convai2_file(data, split, personas, wording)
    return _load_split(
        f"convai2:{personas}_{wording}:{split}", path, _read_convai2_examples, CONVAI2_SPLITS[split]
    )


def load_convai2_episodes(
    data: Path, split: str = "valid", personas: str = "self", wording: str = "original"
) -> Split[Episode]:
    """Load a ConvAI2 split as episodes. The parameters are those of `load_convai2`."""
    path = _find_convai2_file(data, split, personas, wording)
    return _load_split(f"convai2:{personas}_{wording}:{split}", path, read_episodes, None)


def load_consistency(data: Path, name: str) -> Split[RankingExample]:
    """Load the re-ranking set `name`, one of `CONSISTENCY_SETS`, from the directory `data`."""
    _require_choice(name, CONSISTENCY_SETS, "consistency set")
    path = _find_data_path(data, "consistency", f"valid_{name}.jsonl")
    return _load_split(f"consistency:{name}", path, read_consistency, None)


def load_dnli(data: Path, split: str = "dev") -> Split[LabelledPair]:
    """Load the Dialogue NLI `split` from the directory `data`. Every pair must have a label."""
    _require_choice(split, DNLI_SPLITS, "Dialogue NLI split")
    path = _find_data_path(data, "dnli", f"dialogue_nli_{split}.jsonl")
    dnli_split = _load_split(f"dnli:{split}", path, read_pairs, DNLI_SPLITS[split])
    for item_number, pair in enumerate(dnli_split.examples, 1):
        if pair.label is None:
            raise InputError(f'{path}, item {item_number}: the field "label" is missing')
    return dnli_split


def load_mutual(data: Path, split: str = "dev", plus: bool = False) -> Split[MutualExample]:
    """Load the `split` of MuTual, or of MuTual plus if `plus`, from the directory `data`."""
    _require_choice(split, MUTUAL_SPLITS, "MuTual split")
    variant = "mutual_plus" if plus else "mutual"
    source = _find_data_path(data, "mutual", f"{variant}/{split}", "MuTual*gz", "MuTual*.zip")
    if not (files := mutual.read_example_files(source, variant, split)):
        raise _create_missing_error(source, "mutual", f"{variant}/{split}/{split}_1.txt")
    return Split(
        f"{variant}:{split}",
        [mutual.parse_example(path, content) for path, content in files],
        MUTUAL_SPLITS[split],
        hashlib.sha256(b"".join(content for _, content in files)).hexdigest(),
    )


def load_decode(data: Path, split: str = "human-bot") -> Split[DecodeExample]:
    """Load the DECODE `split` from the directory `data`."""
    _require_choice(split, DECODE_SPLITS, "DECODE split")
    path = _find_data_path(data, "decode", f"{split}.jsonl", search_root=False)
    return _load_split(f"decode:{split}", path, read_decode, DECODE_SPLITS[split])


def load_ratings(data: Path, input_path: Path | None = None) -> Split[RatedReply]:
    """Load the rated replies in `input_path`, or else GRADE's from the directory `data`."""
    path = input_path or next(iter(sorted(data.glob("ratings/*human_judgement.json"))), None)
    if path is None:
        raise MissingDataError(
            f"{data} has no ratings/human_judgement.json. Save it there from "
            "github.com/li3cmz/GRADE, or pass a file of rated replies as `input_path`."
        )
    if not (rows := read_ratings(path)):
        raise InputError(f"{path} contains no rated replies")
    checksum = compute_file_digest(path) if path.is_file() else ""
    return Split(
        "input" if input_path else "grade", rows, None if input_path else GRADE_RATINGS, checksum
    )


def _find_convai2_file(data_directory: Path, split: str, personas: str, wording: str) -> Path:
    _require_choice(split, CONVAI2_SPLITS, "ConvAI2 split")
    _require_choice(personas, CONVAI2_PERSONAS, "choice of personas")
    _require_choice(wording, CONVAI2_WORDINGS, "wording")
    stem = f"{split}_{personas}_{wording}"
    return _find_data_path(data_directory, "convai2", f"{stem}.txt", f"{stem}_no_cands.txt")


def _read_convai2_examples(path: Path) -> Iterator[RankingExample]:
    return (
        example for episode in read_episodes(path) for example in iter_ranking_examples(episode)
    )


def _load_split[T](
    name: str, path: Path, read: Callable[[Path], Iterable[T]], official_count: int | None
) -> Split[T]:
    if not (examples := list(read(path))):
        raise InputError(
            f"{path} contains no examples. Fetch it again with `incharacter data fetch`."
        )
    return Split(name, examples, official_count, compute_file_digest(path))


def _require_choice(value: str, choices: Collection[str], description: str) -> None:
    if value not in choices:
        raise InputError(f"unknown {description} {value!r}. Use one of: {', '.join(choices)}")


def _find_data_path(
    data_directory: Path, dataset: str, *names: str, search_root: bool = True
) -> Path:
    """Return the first of `names` that exists in the directories of `dataset`.

    If `search_root`, the top level of `data_directory` is searched too.
    """
    directories = DATASET_DIRECTORIES[dataset]
    prefixes = [
        f"{directories[0]}/{RELEASE_SUBDIRECTORY}/**/",
        *(f"{directory}/**/" for directory in directories),
    ]
    for name in names:
        for prefix in [*prefixes, ""] if search_root else prefixes:
            if matches := sorted(data_directory.glob(prefix + name)):
                return matches[0]
    raise _create_missing_error(data_directory, dataset, names[0])


def _create_missing_error(location: Path, dataset: str, name: str) -> MissingDataError:
    return MissingDataError(
        f"{location} has no {name}. Get it with `incharacter data fetch {dataset}`, "
        "or set `data_directory` or INCHARACTER_DATA to your data directory."
    )
