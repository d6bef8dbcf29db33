import json
import re
from pathlib import Path

import pytest

from incharacter.core.errors import InCharacterError, ModelError
from incharacter.zoo.registry import (
    ADAPTER_FILE,
    ENTRIES_DIRECTORY,
    ModelSpec,
    list_entries,
    resolve_model,
)


def test_zoo_name_takes_precedence_over_a_directory_unless_written_as_a_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    spec = ModelSpec.from_base("local", "nli", "someone/base", "abc").replace_settings(hidden=1)
    spec.save(Path("checker"))
    assert resolve_model("checker", "nli").directory == ENTRIES_DIRECTORY / "checker"
    local_spec = resolve_model("./checker", "nli")
    assert (local_spec.base, local_spec.revision, local_spec.settings) == (
        "someone/base",
        "abc",
        spec.settings,
    )


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("ranker", "kind ranker, not nli"),
        ("./missing", "no model in ./missing"),
        (".", "no model in"),
        ("two words", "no model in"),
    ],
)
def test_invalid_name_error_lists_the_choices(name, message):
    with pytest.raises(ModelError, match=f"{message}.*checker"):
        resolve_model(name, "nli")


@pytest.mark.parametrize(
    ("content", "message"),
    [("{", "damaged"), ("[]", "damaged"), (json.dumps({"format": 99}), "Upgrade")],
)
def test_invalid_spec_error_names_the_file(tmp_path, content, message):
    (tmp_path / "model.json").write_text(content)
    with pytest.raises(InCharacterError, match=f"model.json.*{message}"):
        resolve_model(tmp_path, "nli")


@pytest.mark.parametrize("present_file", [ADAPTER_FILE, "adapter_config.json"])
def test_adapter_with_a_missing_file_is_rejected(tmp_path, present_file):
    ModelSpec.from_base("local", "nli", "someone/base").save(tmp_path)
    (tmp_path / present_file).touch()
    with pytest.raises(ModelError, match=r"adapter_.* is missing"):
        resolve_model(tmp_path, "nli")


def test_every_entry_pins_a_hub_base_and_all_fit_the_size_budget():
    assert {"checker", "ranker"} <= {spec.name for spec in list_entries()}
    for spec in list_entries():
        assert re.fullmatch(r"[\w.-]+/[\w.-]+", spec.base)
        assert re.fullmatch(r"[0-9a-f]{40}", spec.revision)
    assert sum(path.stat().st_size for path in ENTRIES_DIRECTORY.rglob("*.safetensors")) < 40e6
