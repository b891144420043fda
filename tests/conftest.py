"""Every test runs with a home and a cache of its own, and with no provider."""

import os
import sys
from pathlib import Path

import pytest


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    for name in list(os.environ):
        if name.startswith(("ORG_AGENT_", "OPENAI_", "ANTHROPIC_")) and "_TEST_" not in name:
            monkeypatch.delenv(name)
    monkeypatch.setenv("ORG_AGENT_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("ORG_AGENT_EMBEDDING_MODEL", "none")
    monkeypatch.setenv("ORG_AGENT_TEST_PYTHON", sys.executable)


@pytest.fixture(scope="session")
def corpus():
    place = os.environ.get("ORG_AGENT_TEST_CORPUS")
    if not place:
        pytest.skip("ORG_AGENT_TEST_CORPUS does not name the corpus")
    return Path(place)
