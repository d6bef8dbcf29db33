"""Run an audit, either streaming or with checkpoints on disk so that it can resume."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from importlib.metadata import version
from itertools import chain
from pathlib import Path
from typing import Any

from incharacter.audit.cluster import check_on_ray
from incharacter.audit.logs import Log
from incharacter.audit.parts import PartStore
from incharacter.audit.shards import FIELDS, SHARD_TURNS, Finding, Shard, check_shard, iter_shards
from incharacter.audit.summary import Summary
from incharacter.conversations.characters import assign_persona
from incharacter.conversations.conversation import Conversation
from incharacter.core.cache import compute_content_key
from incharacter.core.dialogue import Persona
from incharacter.core.progress import create_progress_bar
from incharacter.io.lines import ErrorHandler
from incharacter.nli.checker import Checker
from incharacter.reporting.provenance import describe_checker


class Audit:
    """Checks every bot turn in a set of chat logs, and accumulates a `summary`.

    Args:
        logs: The files to read.
        persona: The value of `--persona`, or an empty persona.
        bot: The name of the bot among a log's speakers, if the roles do not identify it.
        nli: The name or path of the NLI model.
        threshold: The flagging threshold, or None for the model's default.
        on_error: Receives the error of each unreadable record or file.
    """

    def __init__(
        self,
        logs: Sequence[Log],
        persona: Persona,
        bot: str | None,
        nli: str,
        threshold: float | None,
        on_error: ErrorHandler,
    ) -> None:
        self._logs, self._persona, self._bot, self._on_error = logs, persona, bot, on_error
        self._checker_arguments = nli, threshold
        self._checker = Checker.load(nli, threshold)
        self.summary = Summary()

    @cached_property
    def provenance(self) -> dict[str, Any]:
        """The checksums of the logs, and the description of the models."""
        data = {log.name: {"checksum": log.compute_checksum()} for log in self._logs}
        return {"data": data, "models": describe_checker(self._checker)}

    def stream_findings(self) -> Iterator[Finding]:
        """Return the findings lazily, without checkpoints."""
        results = self._check_locally(enumerate(iter_shards(self._iter_conversations())))
        return self._accumulate_summary(findings for _, findings in _track_turns(results))

    @contextmanager
    def run_resumable(
        self, directory: Path, ray_address: str | None
    ) -> Iterator[Iterator[Finding]]:
        """Check all shards with checkpoints in `directory`, then yield their findings.

        The shards run on Ray if `ray_address` is set.
        """
        key = compute_content_key(
            version("incharacter"),
            SHARD_TURNS,
            FIELDS,
            self._persona.facts,
            self._persona.name,
            self._bot,
            self.provenance,
        )
        with PartStore.open_directory(directory, key) as parts:
            pending = parts.iter_pending_shards(iter_shards(self._iter_conversations()))
            if ray_address:
                results = check_on_ray(ray_address, pending, directory, *self._checker_arguments)
            else:
                results = self._check_locally(pending)
            for shard_index, findings in _track_turns(results):
                parts.save_part(shard_index, findings)
            yield self._accumulate_summary(parts)

    def _iter_conversations(self) -> Iterator[tuple[str, Conversation]]:
        coverage = self.summary.coverage
        for log in self._logs:
            for logged in log.read_conversations(
                self._bot, self._persona.name, coverage, self._on_error
            ):
                conversation = assign_persona(logged, self._persona)
                coverage.add_conversation(conversation)
                yield log.name, conversation

    def _check_locally(
        self, shards: Iterable[tuple[int, Shard]]
    ) -> Iterator[tuple[int, list[Finding]]]:
        return ((index, check_shard(self._checker, shard)) for index, shard in shards)

    def _accumulate_summary(self, parts: Iterable[list[Finding]]) -> Iterator[Finding]:
        for finding in chain.from_iterable(parts):
            self.summary.add_finding(finding)
            yield finding


def _track_turns(
    results: Iterable[tuple[int, list[Finding]]],
) -> Iterator[tuple[int, list[Finding]]]:
    with create_progress_bar("Auditing", " turns") as progress_bar:
        for shard_index, findings in results:
            progress_bar.update(len(findings))
            yield shard_index, findings
