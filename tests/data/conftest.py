import os
from pathlib import Path

import pytest


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    """No test sees the user's cache or archives by accident."""
    monkeypatch.setenv("VOPTIM_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.delenv("VOPTIM_DATA_DIR", raising=False)


@pytest.fixture(scope="session")
def real_archives():
    # A session's fixtures are made before `isolated` hides the variable.
    if not (folder := os.environ.get("VOPTIM_DATA_DIR")):
        pytest.skip("VOPTIM_DATA_DIR does not name a folder of the original archives")
    return Path(folder)


@pytest.fixture
def write(tmp_path):
    def write(text, name="table.csv", encoding="utf-8"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return tmp_path / name

    return write
