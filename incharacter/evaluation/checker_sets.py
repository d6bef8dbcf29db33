"""The labelled replies that a checker is evaluated on."""

from collections.abc import Callable
from pathlib import Path

from incharacter.core.cache import compute_file_digest
from incharacter.core.dialogue import Persona
from incharacter.core.errors import InputError
from incharacter.nli.checker import Case
from incharacter.personas.parser import parse_persona
from incharacter.tasks.cases import LabelledCase, read_cases
from incharacter.tasks.datasets import MissingDataError, Split, load_convai2, load_decode

SET_NAMES = ("cases", "roleplay", "support", "rp-bench", "convai2", "decode", "languages")
_DATA_DIRECTORY = Path(__file__).parent / "data"
_RP_BENCH_FILE = "checker/rp_bench_valid.jsonl"
_PACKAGED_FILES = {
    **{name: f"{name}-test" for name in SET_NAMES[:3]},
    **{f"{name}-valid": f"{name}-valid" for name in SET_NAMES[:3]},
    "languages": "cases-languages",
}


def load_checker_set(name: str, data_directory: Path) -> Split[LabelledCase]:
    """Load the set `name` from the package, or from `data_directory` for the public sets."""
    if name == "convai2":
        return _convert_split(
            name,
            load_convai2(data_directory),
            lambda e: LabelledCase(Case(e.gold, e.persona, e.history), False),
        )
    if name == "decode":
        return _convert_split(
            name,
            load_decode(data_directory),
            lambda e: LabelledCase(Case(e.reply, Persona(), e.history), e.contradicts),
        )
    if name == "rp-bench":
        if not (path := data_directory / _RP_BENCH_FILE).is_file():
            raise MissingDataError(
                f"{data_directory} has no {_RP_BENCH_FILE}. Save RP-Bench's turns there as rows "
                "for `incharacter check`, each with `contradicts`."
            )
        return load_case_file(path, name)
    if name not in _PACKAGED_FILES:
        raise InputError(
            f"unknown set {name}. Use one of: {', '.join(sorted({*SET_NAMES, *_PACKAGED_FILES}))}"
        )
    return load_case_file(_DATA_DIRECTORY / f"{_PACKAGED_FILES[name]}.jsonl", name)


def load_case_file(path: Path, name: str) -> Split[LabelledCase]:
    """Load the labelled cases in `path` as a split called `name`."""
    cases = read_cases(path)
    return Split(name, cases, None, compute_file_digest(path) if path.is_file() else "")


def add_unrelated_facts(row: LabelledCase) -> LabelledCase:
    """Return `row` with the packaged unrelated facts appended to its persona."""
    unrelated = (_DATA_DIRECTORY / "unrelated-facts.txt").read_text(encoding="utf-8").splitlines()
    persona = parse_persona((*row.case.persona.facts, *unrelated))
    return row._replace(case=row.case._replace(persona=persona))


def _convert_split[T](
    name: str, split: Split[T], convert: Callable[[T], LabelledCase]
) -> Split[LabelledCase]:
    return Split(name, list(map(convert, split.examples)), split.official_count, split.checksum)
