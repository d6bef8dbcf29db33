"""The official releases: the URL, checksum and splits of each."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import product
from pathlib import Path, PurePosixPath
from typing import Any

from incharacter.core.errors import InputError
from incharacter.tasks import datasets

type Loader = Callable[[Path], datasets.Split[Any]]
_DRIVE_URL_PREFIX = "https://drive.google.com/uc?id="


@dataclass(frozen=True)
class Release:
    """The official archive of a data set, with a loader for each split."""

    name: str
    url: str
    sha256: str | None
    """The checksum in ParlAI 1.7.2, or None if none is published."""
    path_pattern: str
    """A regular expression for the suffixes of the paths that the loaders read."""
    splits: dict[str, Loader]

    @property
    def on_drive(self) -> bool:
        """Whether the archive is hosted on Google Drive."""
        return self.url.startswith(_DRIVE_URL_PREFIX)

    def get_directory(self, data_directory: Path) -> Path:
        """Return the directory in `data_directory` where this release is installed."""
        return (
            data_directory
            / datasets.DATASET_DIRECTORIES[self.name][0]
            / datasets.RELEASE_SUBDIRECTORY
        )

    def get_member_path(self, member_name: str) -> PurePosixPath | None:
        """Return the relative install path of `member_name`, or None if no loader reads it."""
        match = re.search(rf"(?:^|/)({self.path_pattern})\Z", member_name.replace("\\", "/"))
        return PurePosixPath(match[1]) if match else None


@dataclass(frozen=True)
class SplitStatus:
    """The state of one split in a data directory."""

    dataset: str
    split: str
    status: str
    """One of whole, partial, missing, damaged, or present where no official count is known."""
    count: int | None = None
    official_count: int | None = None
    checksum: str | None = None
    problem: str | None = None


def inspect_splits(release: Release, data_directory: Path) -> Iterator[SplitStatus]:
    """Load each split of `release` from `data_directory`, and yield its status."""
    for name, load in release.splits.items():
        try:
            split = load(data_directory)
        except datasets.MissingDataError:
            yield SplitStatus(release.name, name, "missing")
        except InputError as error:
            yield SplitStatus(release.name, name, "damaged", problem=str(error))
        else:
            count, official_count = len(split.examples), split.official_count
            status = (
                "partial" if split.partial else "whole" if count == official_count else "present"
            )
            yield SplitStatus(release.name, name, status, count, official_count, split.checksum)


_ALL_RELEASES = (
    Release(
        "convai2",
        "http://parl.ai/downloads/convai2/convai2_fix_723.tgz",
        "d0ae89defe2fd0b0a4221eaa642a457d7d40cef475f54798119c7f3b8dd9361d",
        r"(?:train|valid)_(?:self|both)_(?:original|revised)(?:_no_cands)?\.txt",
        {
            f"{split}_{personas}_{wording}": partial(
                datasets.load_convai2, split=split, personas=personas, wording=wording
            )
            for split, personas, wording in product(
                datasets.CONVAI2_SPLITS, datasets.CONVAI2_PERSONAS, datasets.CONVAI2_WORDINGS
            )
        },
    ),
    Release(
        "dnli",
        f"{_DRIVE_URL_PREFIX}1WtbXCv3vPB5ql6w0FVDmAEMmWadbrCuG",
        "1164b0d9a0a1a6006891a6d4435a6a813464bc9b1e2f1ec5ce28c47267ad5e42",
        rf"dialogue_nli_(?:{'|'.join(datasets.DNLI_SPLITS)})\.jsonl",
        {split: partial(datasets.load_dnli, split=split) for split in datasets.DNLI_SPLITS},
    ),
    Release(
        "consistency",
        f"{_DRIVE_URL_PREFIX}1sllq30KMJzEVQ4C0-a9ShSLSPIZc3iMi",
        None,
        rf"valid_(?:{'|'.join(datasets.CONSISTENCY_SETS)})\.jsonl",
        {name: partial(datasets.load_consistency, name=name) for name in datasets.CONSISTENCY_SETS},
    ),
    Release(
        "mutual",
        "https://github.com/Nealcly/MuTual/archive/b90ceca.tar.gz",
        None,
        r"mutual(?:_plus)?/(?:train|dev|test)/(?:train|dev|test)_\d+\.txt",
        {
            "plus_" * plus + split: partial(datasets.load_mutual, split=split, plus=plus)
            for plus, split in product((False, True), datasets.MUTUAL_SPLITS)
        },
    ),
    Release(
        "decode",
        "http://parl.ai/downloads/decode/decode_v0.1.zip",
        "084aab98652a04ce4a78c1a63d91575f5ab416a0c474b962ca1f4508a56b7484",
        rf"(?:{'|'.join(datasets.DECODE_SPLITS)})\.jsonl",
        {split: partial(datasets.load_decode, split=split) for split in datasets.DECODE_SPLITS},
    ),
)
RELEASES = {release.name: release for release in _ALL_RELEASES}


def get_release(name: str) -> Release:
    """Return the release called `name`, ignoring case."""
    if name.lower() not in RELEASES:
        raise InputError(f"unknown data set {name!r}. Use one of: {', '.join(RELEASES)}")
    return RELEASES[name.lower()]
