"""Shipped skills are not checked when the kernel starts, so they are checked here."""

from contextlib import closing

import pytest

from org_agent.config import shipped
from org_agent.skill.library import Library
from org_agent.skill.sandbox import Sandbox
from org_agent.skill.trial import check
from org_agent.store import OrgSettings, Store


@pytest.fixture(scope="module")
def sandbox():
    with closing(Sandbox()) as sandbox:
        yield sandbox


@pytest.mark.parametrize("name", sorted(path.stem for path in shipped("skills").glob("*.org")))
def test_a_shipped_skill_loads_fits_the_interface_and_passes_its_tests(name, sandbox):
    library = Library(print, shipped("skills"), print)
    library.follow(Store(OrgSettings(directory="/org")))
    assert name not in library.errors, library.errors[name]
    loaded = library.skills[name]
    assert check(loaded, sandbox) == len(loaded.skill.tests)
