import json
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[3]
CLI = ROOT / json.loads((ROOT / "package.json").read_text())["bin"]["allot"]


@pytest.fixture(autouse=True)
def _built_allot(tmp_path, monkeypatch):
    """Each test has a folder of its own, and the allot that is built in this checkout."""
    command = tmp_path / "allot"
    command.write_text(f"#!/bin/sh\nexec node '{CLI}' \"$@\"\n")
    command.chmod(0o755)
    monkeypatch.setenv("ALLOT_COMMAND", str(command))
    monkeypatch.chdir(tmp_path)
