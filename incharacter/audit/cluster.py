"""Check shards on Ray Data. Only this machine reads the logs and writes the results."""

import json
import logging
import os
import pickle
import sys
from collections.abc import Iterable, Iterator
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path
from typing import Any

from incharacter.audit.shards import Finding, Shard, check_shard
from incharacter.core.errors import InCharacterError
from incharacter.nli.checker import Checker


class Worker:
    """A Ray actor that checks shards. It loads the `nli` model once per process."""

    def __init__(self, nli: str, threshold: float | None) -> None:
        self._checker = Checker.load(nli, threshold)

    def __call__(self, row: dict[str, Any]) -> dict[str, Any]:
        shard = pickle.loads(row["bytes"])  # written by this same run
        return {"index": row["index"], "findings": json.dumps(check_shard(self._checker, shard))}


def _get_shard_path(spool_directory: Path, shard_index: int) -> Path:
    return spool_directory / f"{shard_index}.shard"


def _read_shard(row: dict[str, Any], spool_directory: Path) -> dict[str, Any]:
    shard_path = _get_shard_path(spool_directory, row["item"])
    return {"index": row["item"], "bytes": shard_path.read_bytes()}


def check_on_ray(
    ray_address: str,
    pending_shards: Iterable[tuple[int, Shard]],
    spool_directory: Path,
    nli: str,
    threshold: float | None,
) -> Iterator[tuple[int, list[Finding]]]:
    """Yield the index and findings of each shard, in any order.

    Ray retries a shard if its worker dies.

    Args:
        ray_address: "auto", "local" or HOST:PORT.
        pending_shards: The shards to check, each with its index.
        spool_directory: Where the shards are serialized for Ray to read.
        nli: The name or path of the NLI model.
        threshold: The flagging threshold, or None for the model's default.
    """
    with redirect_stdout(sys.stderr):  # Ray prints its warnings, and standard output is for results
        yield from _run_ray_job(ray_address, pending_shards, spool_directory, nli, threshold)


def _run_ray_job(
    ray_address: str,
    pending_shards: Iterable[tuple[int, Shard]],
    spool_directory: Path,
    nli: str,
    threshold: float | None,
) -> Iterator[tuple[int, list[Finding]]]:
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    try:
        import ray
        import ray.data
    except ModuleNotFoundError:
        raise InCharacterError(
            '`ray_address` requires Ray. Run: pip install "incharacter[ray]"'
        ) from None
    try:
        dashboard_options: dict[str, Any] = (
            {"include_dashboard": False} if ray_address == "local" else {}
        )
        ray.init(ray_address, logging_level=logging.ERROR, log_to_driver=False, **dashboard_options)
    except (ConnectionError, ValueError, RuntimeError) as error:
        raise InCharacterError(f"can't connect to Ray at {ray_address}: {error}") from None
    try:
        spool_directory = spool_directory.resolve()
        shard_indices = []
        for shard_index, shard in pending_shards:
            _get_shard_path(spool_directory, shard_index).write_bytes(pickle.dumps(shard))
            shard_indices.append(shard_index)
        if not shard_indices:
            return
        context = ray.data.DataContext.get_current()
        context.enable_progress_bars = False
        logging.getLogger("ray.data").setLevel(logging.CRITICAL)
        resources = ray.cluster_resources()
        gpu_count = int(resources.get("GPU", 0))
        worker_count = min(gpu_count or max(int(resources["CPU"]), 1), len(shard_indices))
        # Only this node has the shard files. Reading uses negligible CPU time, so it reserves none.
        shards = ray.data.from_items(shard_indices, override_num_blocks=len(shard_indices)).map(
            partial(_read_shard, spool_directory=spool_directory),
            compute=ray.data.TaskPoolStrategy(size=1),
            num_cpus=0,
            label_selector={"ray.io/node-id": ray.get_runtime_context().get_node_id()},
        )
        results = shards.map(
            Worker,
            fn_constructor_args=(nli, threshold),
            compute=ray.data.ActorPoolStrategy(
                min_size=1, max_size=worker_count, initial_size=worker_count
            ),
            num_cpus=1,
            num_gpus=1 if gpu_count else 0,
            runtime_env={"env_vars": {"INCHARACTER_THREADS": "1"}},
        )
        for row in results.iter_rows():
            yield int(row["index"]), json.loads(row["findings"])
    except ray.exceptions.RayError as error:
        cause = str(error).strip().splitlines()[-1]
        raise InCharacterError(f"Ray failed: {cause} Run the command again to resume.") from None
    finally:
        ray.shutdown()
