"""The speed benchmark's optional, longer suites."""

import tempfile
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any

from incharacter.agents.agent import Agent
from incharacter.evaluation.speed.baselines import CrossEncoderBaseline
from incharacter.evaluation.speed.generation import time_generated_turns
from incharacter.evaluation.speed.guarding import run_soak_test, time_audit
from incharacter.evaluation.speed.interfaces import time_interfaces
from incharacter.evaluation.speed.proxy import measure_proxy
from incharacter.evaluation.speed.scale import time_large_bank, time_long_chats
from incharacter.evaluation.speed.startup import time_cold_commands
from incharacter.evaluation.speed.workload import Workload
from incharacter.reporting.report import Report, Table
from incharacter.zoo.registry import resolve_model

SOAK_REQUESTS = 100_000


def add_suite_results(
    report: Report, suites: Collection[str], workload: Workload, baseline_name: str, bank_size: int
) -> Report:
    """Run `suites` on `workload`, and return `report` with their results added.

    `baseline_name` is the baseline's NLI checkpoint, and `bank_size` the large bank's exchange
    count.
    """
    agent, spec = Agent.load(generator=None), resolve_model(baseline_name, "nli")
    figures: dict[str, Any] = {}
    tables = list(report.tables)
    with tempfile.TemporaryDirectory() as directory:
        if "interfaces" in suites:
            rows = time_interfaces(agent, workload, Path(directory))
            tables.append(Table("interfaces", "Through each interface", rows))
            figures |= time_cold_commands(spec, workload, Path(directory))
        if "guard" in suites:
            dialogues = workload.dialogues[: -(-len(workload.dialogues) // 3)]
            figures |= measure_proxy(dialogues, workload.roleplay_cases)
            figures |= time_audit(workload.dialogues, CrossEncoderBaseline(spec), Path(directory))
        if "generator" in suites:
            figures |= time_generated_turns(workload.scripts)
        if "long" in suites:
            figures |= time_long_chats(agent, workload)
        if "bank" in suites:
            figures |= time_large_bank(agent, workload, bank_size)
        if "soak" in suites:
            figures |= run_soak_test(workload.dialogues, SOAK_REQUESTS)
    tables.append(Table("suites", "More", [{"figure": k, "value": v} for k, v in figures.items()]))
    return replace(report, figures={**report.figures, **figures}, tables=tables)
