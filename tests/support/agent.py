"""The real kernel and a real batch Emacs on a scratch tree, in this process or as a command."""

import json
import re
import subprocess
import sys
from contextlib import contextmanager
from datetime import datetime

from org_agent.cli.batch_emacs import BatchEmacs
from org_agent.core.config import Config
from org_agent.core.signals import new_id
from org_agent.gate.decide import Author
from org_agent.gate.plan import read_plan
from org_agent.loop.act import Submission
from org_agent.loop.kernel import Kernel
from org_agent.skills.chain import Chain
from org_agent.skills.signal import Signal
from org_agent.store import DiskFeeder, OrgSettings, Store
from org_agent.tools import ToolsForSkills

PROJECTS = (
    "* Bike repair\n** TODO Replace the brake cable\n** TODO Buy brake fluid\n"
    "* Garden\n** TODO Prune the apple tree\n** TODO Sow the beans\n"
)


def write_tree(directory, files):
    """A name that starts with home: goes to the home, as in home:skills/mine.org."""
    directory.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        root = Config.load().home if name.startswith("home:") else directory
        path = root / name.removeprefix("home:")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return directory


def read_tree(directory):
    paths = (path for path in sorted(directory.rglob("*")) if path.is_file())
    return {str(path.relative_to(directory)): path.read_bytes() for path in paths}


def command(*arguments, stdin=""):
    return subprocess.run(
        [sys.executable, "-m", "org_agent", *map(str, arguments)],
        input=stdin if isinstance(stdin, str) else json.dumps(stdin),
        capture_output=True,
        encoding="utf-8",
        timeout=180,
    )


class _Emacs(BatchEmacs):
    def notify(self, text, *, problem=False):
        self.notices.append(text)


class Agent:
    def __init__(self, kernel, feeder, directory):
        self.kernel, self.feeder, self.directory = kernel, feeder, directory
        self.notices = kernel.editor.notices

    def text(self, name):
        return self.kernel.store.settings.path(name).read_text("utf-8")

    def write(self, name, text):
        write_tree(self.directory, {name: text})
        self.feeder.reload(name)

    def proposals(self):
        """The proposals that wait, as Emacs has stored them."""
        files = (self.kernel.config.home / "memory/proposals").glob("*.org")
        text = "".join(file.read_text("utf-8") for file in files if "withdrawn" not in file.name)
        stored = re.findall(r"(?m)^:PROPOSAL:\n: (.*)", text)
        return [json.loads(line.replace("\u200b", "")) for line in stored]

    def entry(self, title):
        documents = self.kernel.snapshot().documents.values()
        return next(e for d in documents for e in d.root.subtree() if e.title == title)

    def send(self, kind, title=None, *, approved=False, **fields):
        """Send a signal about the entry with that title, and return its finished chain."""
        signal = Signal(kind, self.kernel.clock(), title and self.entry(title), fields)
        chain = self.kernel.send(signal, Chain(approved=approved))
        assert chain.wait(120)
        return chain

    def apply(self, *edits, approved=True):
        submission = Submission(new_id(datetime.now()), "a test", approved)
        return self.kernel.submit(read_plan({"edits": edits}), Author("you"), submission)


@contextmanager
def running(directory, files=(), *, settings=(), init=None, **options):
    """An Agent. Emacs starts only if it is needed. `options` go to the Kernel."""
    write_tree(directory, dict(files))
    config = Config.load()
    store = Store(OrgSettings(directory=str(directory), home=str(config.home), **dict(settings)))
    emacs = _Emacs(config, directory, init)
    feeder = DiskFeeder(store, editor=emacs)
    emacs.notices = []
    emacs.feeds(store, feeder)
    feeder.load()
    kernel = Kernel(config, store, emacs, tools=ToolsForSkills, **options)
    try:
        yield Agent(kernel, feeder, directory)
    finally:
        kernel.close()
        emacs.close()
