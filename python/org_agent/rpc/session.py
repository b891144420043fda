"""One connected Emacs and its kernel. docs/oacp.org describes the messages between them."""

import logging
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from org_agent import __version__
from org_agent.core.config import Config
from org_agent.core.editor import EditorError
from org_agent.core.plans import PlanError
from org_agent.loop.kernel import Kernel
from org_agent.rpc.feed import Feed, MirroredFile
from org_agent.rpc.linked_emacs import LinkedEmacs
from org_agent.rpc.outside_changes import OutsideChanges
from org_agent.rpc.server import Peer, Refused
from org_agent.skills.chain import Chain
from org_agent.skills.signal import Signal
from org_agent.store import DiskFeeder, OrgSettings, Store
from org_agent.tools import ToolsForSkills

PROTOCOL = 1
_WHILE_LOADING = ("ping", "offer", "feed", "setup-files", "loaded")
_MOST_MIRRORS = 4

Arguments = Mapping[str, Any]
Method = Callable[["Session", Arguments], Any]
Mirrors = dict[tuple[str, str | None], dict[str, MirroredFile]]
METHODS: dict[str, Method] = {}
_ON_LOAD: list[Callable[["Session"], None]] = []

log = logging.getLogger(__name__)


def method(function: Method) -> Method:
    """Offer the function to Emacs, under its name with hyphens."""
    METHODS[function.__name__.strip("_").replace("_", "-")] = function
    return function


def on_load(function: Callable[["Session"], None]) -> Callable[["Session"], None]:
    """Have the function called once a session has read the tree. It may add to `closing`."""
    _ON_LOAD.append(function)
    return function


class Session:
    """The kernel of one Emacs, from its hello until it goes.

    With `mirrors` it reads no Org file: Emacs sends them, and says when they are loaded.
    """

    kernel: Kernel
    feed: Feed

    def __init__(self, config: Config, peer: Peer, mirrors: Mirrors | None = None) -> None:
        self.config, self.peer, self._mirrors = config, peer, mirrors
        self.chains: dict[str, Chain] = {}
        self.closing = ExitStack()
        self._emacs = LinkedEmacs(peer, self._take_updates)
        self._greeted = False
        self._skipped: Mapping[str, str] = {}
        self._loaded = threading.Event()

    def answer(self, name: str, arguments: Arguments) -> Any:
        if name == "hello":
            return self._hello(arguments)
        if not self._greeted or name not in METHODS:
            raise Refused(
                f"the kernel has no method {name}" if self._greeted else "say hello first"
            )
        if self.feed.disk or name not in _WHILE_LOADING:
            self._loaded.wait()
        self._take_updates(arguments)
        try:
            return METHODS[name](self, arguments)
        except PlanError as error:
            raise Refused(str(error)) from None

    def take_change(self, change: Arguments) -> bool:
        """Put a change in the store, as `Feed.take` does, and load the file if it is a skill."""
        taken = self.feed.take(change)
        if change["file"].startswith("home:skills/"):
            self.kernel.snapshot()
        return taken

    def _take_updates(self, message: Arguments) -> set[str]:
        """Take the saves and the journal's state, which Emacs adds to its calls and replies.

        That saves a call for each. Return the names of the saved files.
        """
        before, plans = message.get("journal_before"), message.get("journal_plans") or ()
        self.kernel.history.tell(message.get("journal"), before, plans)
        saves = message.get("saves") or ()
        for save in saves:
            self.take_change(save)
        return {save["file"] for save in saves}

    @contextmanager
    def chain_for(self, call: str) -> Iterator[Chain]:
        """Yield a chain whose progress Emacs is told, and which it can cancel by the call's id."""
        chain = Chain(
            progress=lambda text: self.peer.tell("progress", {"call": call, "work": text})
        )
        self.chains[call] = chain
        try:
            yield chain
        finally:
            self.chains.pop(call, None)

    def close(self) -> None:
        self.closing.close()
        if self._greeted:
            self._loaded.set()
            if self.feed.disk:
                self.feed.disk.stop()
            self.kernel.close()

    def _hello(self, arguments: Arguments) -> dict[str, Any]:
        if arguments.get("protocol") != PROTOCOL:
            raise Refused(
                f"Emacs speaks OACP {arguments.get('protocol')} and the kernel ({__version__}) "
                f"speaks {PROTOCOL}; install the same release of org-agent on both sides"
            )
        if self._greeted:
            raise Refused("hello was said already")
        store = Store(OrgSettings.from_json(arguments["settings"]))
        self.kernel = Kernel(self.config, store, self._emacs, attended=True, tools=ToolsForSkills)
        outside = OutsideChanges(self._changed_outside, self._await_saves)
        if self._mirrors is None:
            disk = DiskFeeder(store, outside.notice, editor=self.kernel.editor)
            self.feed = Feed(store, disk, outside, {})
            self.load()
        else:
            tree = (store.settings.directory, store.settings.home)
            self._mirrors[tree] = self._mirrors.pop(tree, {})
            for oldest in list(self._mirrors)[:-_MOST_MIRRORS]:
                del self._mirrors[oldest]
            self.feed = Feed(store, None, outside, self._mirrors[tree])
        self._greeted = True
        return {"protocol": PROTOCOL, "version": __version__}

    def load(self) -> None:
        """Read the tree and send the signal start, in the background."""
        if not self._loaded.is_set():
            threading.Thread(target=self._load, daemon=True).start()

    def _load(self) -> None:
        kernel = self.kernel
        try:
            if self.feed.disk:
                self.feed.disk.watch()
                self.feed.disk.load()
            for function in _ON_LOAD:
                function(self)
        finally:
            self._loaded.set()
        self._tell_skipped()
        kernel.store.subscribe(lambda *_: self._tell_skipped())
        for problem in kernel.resources.cascade.problems:
            kernel.editor.notify(problem, problem=True)
        kernel.services.start()
        kernel.services.words.update()
        if self._await_captures():
            kernel.send(Signal("start", kernel.clock()))

    def _tell_skipped(self) -> None:
        """Log each file and folder that is newly skipped, and give notice of the first file."""
        told, self._skipped = self._skipped, self.kernel.store.problems
        new = [(name, why) for name, why in self._skipped.items() if told.get(name) != why]
        for name, why in new:
            log.warning("%s is skipped: %s", name, why)
        if files := [f"{name} is skipped: {why}" for name, why in new if not name.endswith("/")]:
            more = f" (and {len(files) - 1} more; see M-x org-agent-doctor)" * (len(files) > 1)
            self.kernel.editor.notify(files[0] + more)

    def _await_captures(self) -> bool:
        """Wait until Emacs has reported its captures, and return False if it has gone.

        They would otherwise pass for entries from outside.
        """
        with suppress(EditorError):
            while self._emacs.call("capturing", {}):
                time.sleep(1)
            return True
        return False

    def _await_saves(self) -> None:
        with suppress(EditorError):
            self._emacs.call("refresh", {"files": []})

    def _changed_outside(self, name: str) -> None:
        self.kernel.snapshot()  # A skill that has arrived is loaded.
        if name.startswith("home:"):
            return
        self.peer.tell("changed", {"file": name})
        if self._await_captures() and (document := self.kernel.store.document(name)):
            self.kernel.send(Signal("file-change", self.kernel.clock(), document.root))
