"""`skills check`: load skills, check their types and run their tests."""

import sys
from argparse import Namespace
from contextlib import closing
from pathlib import Path

from org_agent.cli import DONE, FAILED, Refusal
from org_agent.config import Config, shipped
from org_agent.skill.library import FOLDER, Library
from org_agent.skill.sandbox import Sandbox
from org_agent.skill.source import SkillError
from org_agent.skill.trial import check as check_skill
from org_agent.store import DiskFeeder, OrgSettings, Store
from org_agent.store.coding import decode


def check(options: Namespace) -> int:
    home = Config.load().memory_root
    store = Store(OrgSettings(directory=str(home / "skills"), home=str(home)))
    DiskFeeder(store).load(words=False)
    given: dict[str, Path] = {file.stem: file for file in options.files}
    for name, file in given.items():
        try:
            store.put(f"{FOLDER}{name}.org", decode(file.read_bytes())[0].decode())
        except OSError as error:
            raise Refusal(f"{file}: {error.strerror}") from None
    failed = 0
    with closing(Sandbox()) as sandbox:
        library = Library(sandbox, shipped("skills"), lambda _: None)
        library.follow(store.snapshot())
        for name in given or sorted({*library.skills, *library.errors}):
            try:
                if name in library.errors:
                    raise library.errors[name]
                tests = check_skill(library.skills[name], sandbox)
                print(f"{name}: ok, {tests} test{'s' * (tests != 1)}")
            except SkillError as error:
                file = given.get(Path(error.filename).stem, Path(error.filename))
                print(f"{file}:{error.line}: {error.message}", file=sys.stderr)
                failed += 1
    return FAILED if failed else DONE
