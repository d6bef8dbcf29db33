"""Properties of the package layout that import-linter cannot check."""

import ast
import re
import subprocess
import sys
from pathlib import Path

import incharacter

PACKAGE = Path(incharacter.__file__).parent
LIBRARY_FILES = [
    path for path in sorted(PACKAGE.rglob("*.py")) if "cli" not in path.relative_to(PACKAGE).parts
]


def find_calls(function_names):
    for path in LIBRARY_FILES:
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Call) and getattr(node.func, "id", "") in function_names:
                yield path, ast.unparse(node)


def test_importing_the_data_types_loads_no_other_package():
    code = (
        "import sys, incharacter; print(*(m for m in sys.modules if m.startswith('incharacter.')))"
    )
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert {module.split(".")[1] for module in modules} == {"core"}


def test_library_code_does_not_print():
    assert [call for _, call in find_calls({"print"}) if "file=process.stdin" not in call] == []


def test_library_errors_name_no_command_line_option():
    calls = list(find_calls({"InputError", "ModelError", "InCharacterError", "MissingDataError"}))
    assert len(calls) > 100
    # A whole shell command is a remedy in any interface, and ParlAI agents have ParlAI's options.
    assert [
        call
        for path, call in calls
        if re.search(r"(?<![\w-])--[a-z]", call)
        and "incharacter " not in call
        and not path.name.startswith("parlai")
    ] == []
