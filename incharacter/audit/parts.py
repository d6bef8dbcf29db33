"""Checkpoint checked shards. Each is written atomically by index: none is lost or duplicated."""

import json
import logging
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from incharacter.audit.shards import Finding, Shard
from incharacter.core.cache import compute_content_key
from incharacter.core.errors import InputError
from incharacter.io.output import write_atomically

logger = logging.getLogger(__name__)
_OWN_FILE_NAME = re.compile(r"[0-9a-f]{24}\.\d+\.part|\d+\.shard")


class PartStore:
    """The part files of `key` in `directory`. Iteration yields their findings in shard order."""

    def __init__(self, directory: Path, key: str) -> None:
        self._directory, self._key = directory, key
        self._pending_persona_keys: dict[int, str] = {}
        self.shard_count = 0

    @classmethod
    @contextmanager
    def open_directory(cls, directory: Path, key: str) -> Iterator[PartStore]:
        """Lock `directory` and yield its store for `key`, a hash of the input and the model.

        The parts are deleted when the block exits without an exception.
        """
        directory.mkdir(0o700, parents=True, exist_ok=True)
        lock_path = directory / "lock"
        try:
            lock = FileLock(lock_path).acquire(timeout=0)
        except Timeout:
            raise InputError(
                f"another audit is using {directory}. Choose another `output_path`."
            ) from None
        with lock:
            if completed_count := sum(1 for _ in directory.glob(f"{key}.*.part")):
                logger.info("Resuming: %s parts are done.", f"{completed_count:,}")
            yield cls(directory, key)
            for path in directory.iterdir():
                if _OWN_FILE_NAME.fullmatch(path.name):
                    path.unlink()
        # Windows cannot delete an open file, so the lock is released first. The directory remains
        # if it contains other files.
        with suppress(OSError):
            lock_path.unlink(missing_ok=True)
            directory.rmdir()

    def iter_pending_shards(self, shards: Iterable[Shard]) -> Iterator[tuple[int, Shard]]:
        """Yield the index and shard of each of `shards` that has no readable part file.

        A part that was checked against other personas is stale: a row may name a persona file.
        """
        for shard_index, shard in enumerate(shards):
            self.shard_count = shard_index + 1
            personas = [conversation.dialogue.persona for *_, conversation in shard]
            persona_key = compute_content_key([(p.name, p.facts) for p in personas])
            with suppress(OSError, ValueError):
                if self._read_part(shard_index)[0] == persona_key:
                    continue
            self._pending_persona_keys[shard_index] = persona_key
            yield shard_index, shard

    def save_part(self, shard_index: int, findings: list[Finding]) -> None:
        """Write `findings` as the part file of `shard_index`."""
        part = self._pending_persona_keys.pop(shard_index, ""), findings
        with write_atomically(self._get_part_path(shard_index)) as temporary_path:
            temporary_path.write_text(json.dumps(part), encoding="utf-8")

    def __iter__(self) -> Iterator[list[Finding]]:
        return (self._read_part(shard_index)[1] for shard_index in range(self.shard_count))

    def _read_part(self, shard_index: int) -> tuple[str, list[Finding]]:
        persona_key, findings = json.loads(self._get_part_path(shard_index).read_bytes())
        return persona_key, findings

    def _get_part_path(self, shard_index: int) -> Path:
        return self._directory / f"{self._key}.{shard_index}.part"
