"""Open the Org directory that a command names: its store, and a batch Emacs when needed."""

from argparse import Namespace
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from org_agent.cli import remembered
from org_agent.cli.batch_emacs import BatchEmacs
from org_agent.core.config import Config
from org_agent.core.shell import Refusal
from org_agent.store import DiskFeeder, OrgSettings, Store

if TYPE_CHECKING:
    from org_agent.loop.kernel import Kernel


@dataclass(frozen=True)
class Tree:
    """An Org directory as a command has it open."""

    config: Config
    store: Store
    feeder: DiskFeeder
    emacs: BatchEmacs


@contextmanager
def open_tree(options: Namespace, *, writes: bool = False) -> Iterator[Tree]:
    """Yield the tree, with its store not yet loaded. With `writes`, Emacs starts meanwhile."""
    config = Config.load()
    directory = remembered.org_directory(options).resolve()
    init = options.init and options.init.expanduser().resolve()
    if not directory.is_dir():
        raise Refusal(f"{directory} is not a folder; name your Org directory with --dir")
    if init and not init.is_file():
        raise Refusal(f"--init: there is no file {init}")
    known = remembered.read(config.home)
    usual = min(known, key=lambda each: Path(each.directory) != directory, default=None)
    with ExitStack() as stack:
        emacs = BatchEmacs(config, directory, init, usual)
        stack.callback(emacs.close)
        if writes:
            emacs.start()
        if init:
            given = emacs.call("settings", {})
            settings = OrgSettings.from_json(
                {k: v for k, v in given.items() if k != "agenda_files"}
            )
        else:
            given = {"directory": str(directory), "home": str(config.memory_root)}
            settings = OrgSettings.from_json((usual.model_dump() if usual else {}) | given)
        store = Store(remembered.with_private_marks(settings, known))
        feeder = DiskFeeder(store, editor=emacs)
        emacs.feeds(store, feeder)
        yield Tree(config, store, feeder, emacs)


@contextmanager
def open_kernel(tree: Tree) -> "Iterator[Kernel]":
    """Load the tree, and yield a kernel on it."""
    from org_agent.loop.kernel import Kernel
    from org_agent.tools import ToolsForSkills

    tree.feeder.load()
    kernel = Kernel(tree.config, tree.store, tree.emacs, tools=ToolsForSkills)
    try:
        yield kernel
    finally:
        kernel.close()
