from pathlib import Path

import psutil
import pytest

from incharacter import InputError
from incharacter.audit.parts import PartStore
from incharacter.core.cache import compute_content_key


def test_lock_excludes_a_second_audit_and_is_closed_before_deletion(tmp_path, monkeypatch):
    directory, unlink = tmp_path / "parts", Path.unlink

    def unlink_as_on_windows(path, missing_ok=False):
        if str(path) in (file.path for file in psutil.Process().open_files()):
            raise PermissionError(path)
        unlink(path, missing_ok)

    monkeypatch.setattr(Path, "unlink", unlink_as_on_windows)
    with (
        PartStore.open_directory(directory, "key"),
        pytest.raises(InputError, match="another audit"),
        PartStore.open_directory(directory, "key"),
    ):
        pass
    assert not directory.exists()


def test_only_the_audits_own_files_are_deleted(tmp_path):
    (foreign_path := tmp_path / "video.part").touch()
    with PartStore.open_directory(tmp_path, compute_content_key("log")) as parts:
        parts.save_part(0, [])
    assert list(tmp_path.iterdir()) == [foreign_path]
