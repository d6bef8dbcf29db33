"""`incharacter audit`: check every bot turn in chat logs."""

import shutil
import sys
import tempfile
from contextlib import ExitStack
from itertools import chain
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from incharacter.cli import options, reporting
from incharacter.cli.destinations import require_outputs
from incharacter.cli.output import print_error, print_json, print_status
from incharacter.core.dialogue import Persona
from incharacter.core.errors import InputError
from incharacter.io.overwrite import Output
from incharacter.personas import load_persona


def audit(
    files: Annotated[
        list[Path],
        Argument(metavar="FILE...", help="Chat logs or exports; - is standard input."),
    ],
    output_path: Annotated[
        Path | None,
        Option(
            "--out",
            metavar="FILE",
            help="A .jsonl or .parquet file for the rows, with an HTML report beside it. Resumes.",
        ),
    ] = None,
    max_rate: Annotated[
        float | None,
        Option(
            metavar="R",
            help="Exit with 1 if a larger fraction of the checked turns is flagged, or if over 5% "
            "of the input is unchecked or unread.",
        ),
    ] = None,
    earlier_path: Annotated[
        Path | None,
        Option(
            "--compare",
            metavar="FILE",
            exists=True,
            dir_okay=False,
            help="The rows of an earlier audit. Report the difference in rate, with an interval.",
        ),
    ] = None,
    persona: options.Persona = None,
    bot: options.Bot = None,
    ray_address: Annotated[
        str | None, Option("--ray", metavar="ADDRESS", help="Run on Ray: auto, local or HOST:PORT.")
    ] = None,
    nli: options.Nli = options.NLI,
    threshold: options.Threshold = None,
    as_json: Annotated[bool, Option("--json", help="Print the summary, not the rows.")] = False,
    html: reporting.Html = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Check every bot turn in chat logs, and write a row for each.

    --persona applies beside a system prompt, and to conversations that have no persona. An
    unreadable record or file is reported and skipped.
    """
    from incharacter.audit.gate import iter_gate_failures
    from incharacter.audit.logs import Log
    from incharacter.audit.output import is_findings_file, read_rates, write_findings
    from incharacter.audit.report import build_report, group_examples_by_fact
    from incharacter.audit.run import Audit

    if max_rate is not None and not 0 <= max_rate <= 1:
        raise InputError(f"--max-rate is a fraction from 0 to 1, such as 0.05, not {max_rate}")
    outputs = []
    if output_path:
        if output_path.suffix.lower() not in (".jsonl", ".ndjson", ".parquet"):
            raise InputError(f"--out must end in .jsonl or .parquet, and {output_path} does not")
        html = html or output_path.with_suffix(".html")
        outputs.append(Output(output_path, is_findings_file))
        outputs.append(Output(_get_parts_directory(output_path), is_directory=True))
    outputs += reporting.list_report_outputs(html)
    require_outputs(outputs, overwrite)
    default_persona = Persona() if persona is None else load_persona(persona)
    baseline = read_rates(earlier_path) if earlier_path else None
    with ExitStack() as stack:
        temporary_directory = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        logs = [
            Log(str(path), _spool_pipe(path, temporary_directory)) for path in dict.fromkeys(files)
        ]
        if not any(log.path.is_file() for log in logs):
            raise InputError(f"{logs[0].name} is not a file. Check the path.")
        log_audit = Audit(logs, default_persona, bot, nli, threshold, print_error)
        if output_path or ray_address:
            directory = _get_parts_directory(output_path or temporary_directory / "findings")
            findings = stack.enter_context(log_audit.run_resumable(directory, ray_address))
        else:
            findings = log_audit.stream_findings()
        if not output_path:
            for finding in findings:
                if not as_json:
                    print_json(finding)
        elif first_finding := next(findings, None):  # an audit of no turns replaces no file
            write_findings(output_path, chain([first_finding], findings))
        provenance = log_audit.provenance if as_json or html else {}
    summary = log_audit.summary
    causes = () if max_rate is None else iter_gate_failures(summary, max_rate)
    gate_failures = [f"--max-rate fails: {cause}." for cause in causes]
    for line in (*summary.iter_notes(baseline), *gate_failures):
        print_status(line)
    if as_json or html:
        report = build_report(summary, provenance, baseline, gate_failures)
        try:
            reporting.publish(report, as_json, tables=False)
        finally:
            if summary.coverage.turn_count:
                reporting.publish(group_examples_by_fact(report, summary), html=html, tables=False)
    if gate_failures:
        raise typer.Exit(1)
    if summary.coverage.unreadable_file_count:
        raise InputError("this audit is incomplete, since a file was not read to its end")
    if not summary.coverage.turn_count:
        raise InputError("found no bot turns to check. docs/formats.md lists the formats.")


def _get_parts_directory(output_path: Path) -> Path:
    return output_path.with_name(f"{output_path.name}.parts")


def _spool_pipe(path: Path, temporary_directory: Path) -> Path:
    """Return `path`, or a copy in `temporary_directory` if it is a pipe.

    A pipe can be read only once, and an audit reads each log several times.
    """
    if path.is_file() or not (str(path) == "-" or path.is_fifo()):
        return path
    with (
        tempfile.NamedTemporaryFile(
            dir=temporary_directory, prefix="input-", suffix=path.suffix, delete=False
        ) as spool_file,
        ExitStack() as stack,
    ):
        source = sys.stdin.buffer if str(path) == "-" else stack.enter_context(path.open("rb"))
        shutil.copyfileobj(source, spool_file)
    return Path(spool_file.name)
