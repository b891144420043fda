"""One series of requests, through the real kernel and a real Emacs, on its own copy of the tree.

Whatever is proposed is accepted, and then taken back.
"""

import json
import os
import re
import shlex
import shutil
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from difflib import unified_diff
from pathlib import Path
from typing import Any

from bench.requests.cases import AGENDA_FILES, HERE, NOW, Case, Probe, write_tree

from org_agent.cli.batch_emacs import BatchEmacs
from org_agent.core.config import Config
from org_agent.core.signals import new_id
from org_agent.features import conversation, review
from org_agent.features.routines import run as routines
from org_agent.gate import anchors
from org_agent.gate.decide import Author
from org_agent.gate.plan import read_plan
from org_agent.loop.act import Submission
from org_agent.loop.kernel import Kernel
from org_agent.skills.chain import Chain
from org_agent.skills.signal import Signal
from org_agent.store import DiskFeeder, Entry, OrgSettings, Store
from org_agent.tools import ToolsForSkills

SOUL = "home/memory/SOUL.org"
SETTINGS = {
    "ORG_AGENT_PROVIDERS": "relay",
    "ORG_AGENT_RELAY_MODEL": "player",
    "ORG_AGENT_RELAY_KEY": "none",
    "ORG_AGENT_RELAY_CONTEXT": "200000",
    "ORG_AGENT_RELAY_TIMEOUT": "3000",
    "ORG_AGENT_DAILY_TOKENS": "unlimited",
    "ORG_AGENT_EMBEDDING_MODEL": "none",
    **{f"ORG_AGENT_{skill}__SECONDS": "3000" for skill in ("ASK", "DO", "PROMPT")},
}


@dataclass
class Result:
    """What came of a request. `events` are outcomes, failures and notices, in order."""

    by_org: str = ""
    answer: str = ""
    events: list[str] = field(default_factory=list)
    diff: str = ""
    undo: str = "not tried"


class _Emacs(BatchEmacs):
    events: list[str]

    def notify(self, text: str, *, problem: bool = False) -> None:
        self.events.append(f"{'problem' if problem else 'notice'}: {text}")


class Trial:
    """A kernel on a tree under `root`, and the conversation that its requests share."""

    def __init__(self, root: Path, kernel: Kernel, emacs: _Emacs) -> None:
        self._root, self._kernel, self._emacs = root, kernel, emacs
        self._before = self._files()
        self._conversation: str | None = None

    def run(self, case: Case, result: Result, *, last: bool) -> None:
        """Fill in the result. Unless the request is the `last`, its proposals are left waiting."""
        self._emacs.events = result.events
        result.by_org = self._ask_org(case.lisp) if case.lisp else ""
        earlier, chain = self._waiting(), Chain()
        result.answer = self._request(case, chain, earlier)
        self._note(chain)
        new = [each for each in self._waiting() if each not in earlier]
        if not last:
            diffs = [review.examine(self._kernel, each)["diff"] for each in new]
            result.diff = self._diff() + "".join(f"Left waiting:\n{diff}" for diff in diffs)
            return
        # With no new proposal, the user would accept the one that is there.
        seen = {each["id"] for each in self._waiting() if each in earlier and new}
        if seen:
            result.events.append(f"not accepted: {len(seen)} earlier proposals that still wait")
        self._accept(seen)
        for probe in case.then:
            self._probe(probe)
            self._accept(seen)
        result.diff = self._diff()
        result.undo = self._undo()

    def _request(self, case: Case, chain: Chain, earlier: list[Any]) -> str:
        kernel, entries = self._kernel, tuple(map(self._entry, case.entries))
        if case.kind == "routine":
            skill = entries[0].properties["AGENT_SKILL"]
            run = routines.RoutineRun(entries[0].title, chain)
            report = routines.think(kernel, skill, entries[0], None, run).text(entries[0])
            return f"{run.failure or run.problem}\n{report}".strip()
        if case.kind in ("question", "instruction"):
            if case.revises and not earlier:
                return f"Request {case.revises} left no proposal to revise."
            said = conversation.Said(
                kind=case.kind,
                text=case.text,
                entries=entries,
                region=case.region,
                conversation=self._conversation if case.follows else None,
                revise=earlier[-1] if case.revises else None,
            )
            turn = conversation.take_turn(kernel, said, chain)
            self._conversation = turn["conversation"]
            figures = {key: turn[key] for key in ("steps", "tokens", "unfinished")}
            return "\n".join([*map(_item, turn["items"]), f"[{figures}]"])
        if case.kind == "capture":
            entry = kernel.snapshot().documents["inbox.org"].root.children[-1]
            signal = Signal("capture", kernel.clock(), entry, {"text": case.text, "type": "entry"})
        else:
            signal = Signal("teach", kernel.clock(), None, {"text": case.text})
        kernel.send(signal, chain).wait()
        return "\n".join(json.dumps(each, ensure_ascii=False) for each in chain.answers)

    def _probe(self, probe: Probe) -> None:
        kernel, entry, chain = self._kernel, self._entry(probe.entry), Chain()
        self._emacs.events.append(f"then, on {probe.entry}: {probe.edit or probe.signal}")
        if probe.edit:
            target = anchors.anchor(entry).model_dump(exclude_defaults=True)
            plan = read_plan({"edits": [probe.edit | {"target": target}]})
            submission = Submission(new_id(kernel.clock()), "the trial", approved=True)
            chain.outcomes.append(kernel.submit(plan, Author("you"), submission))
        else:
            kernel.send(Signal(probe.signal, kernel.clock(), entry, probe.fields), chain).wait()
        self._note(chain)

    def _note(self, chain: Chain) -> None:
        for outcome in chain.outcomes:
            decision = outcome.decision
            reasons = "; ".join(outcome.reasons or map(str, decision.reasons))
            self._emacs.events.append(
                f"{outcome.status} ({decision.verdict}: {reasons}): {decision.plan.why}"
            )
        self._emacs.events += [f"failure: {each}" for each in chain.failures]

    def _accept(self, seen: set[str]) -> None:
        """Accept each waiting proposal whose id is not in `seen`, and those that follow from it."""
        while proposal := next((p for p in self._waiting() if p["id"] not in seen), None):
            seen.add(proposal["id"])
            said = review.accept(self._kernel, review.examine(self._kernel, proposal))
            if said["status"] == "waiting":  # Emacs has a reason of its own to ask.
                said = review.accept(self._kernel, said["proposal"])
            summary = "; ".join([*proposal["summary"], *said["reasons"]])
            self._emacs.events.append(f"accepted, and {said['status']}: {summary}")

    def _undo(self) -> str:
        plans = 0
        while (said := self._emacs.call("undo", {}))["status"] == "undone":
            plans += 1
        if (left := self._diff()) and self._changed() == [SOUL]:
            return f"restored but for SOUL.org, where lessons stay; plans undone: {plans}\n{left}"
        if left:
            return f"NOT RESTORED after {plans} plans ({said.get('reason')})\n{left}"
        return f"every byte is restored; plans undone: {plans}"

    def _waiting(self) -> list[Any]:
        files = (self._root / "home/memory/proposals").glob("*.org")
        text = "".join(file.read_text("utf-8") for file in files if "withdrawn" not in file.name)
        stored = re.findall(r"(?m)^:PROPOSAL:\n: (.*)", text)
        return [json.loads(line.replace("\u200b", "")) for line in stored]

    def _entry(self, title: str) -> Entry:
        documents = self._kernel.snapshot().documents.values()
        found = [e for d in documents for e in d.entries if e.title == title and ":" not in e.file]
        if not (found := [e for e in found if e.file in AGENDA_FILES] or found):
            raise LookupError(f"no entry has the title {title}")
        return found[0]

    def _files(self) -> dict[str, bytes]:
        patterns = ("org/**/*", "home/skills/*", SOUL)
        paths = (path for each in patterns for path in self._root.glob(each) if path.is_file())
        return {str(path.relative_to(self._root)): path.read_bytes() for path in paths}

    def _changed(self) -> list[str]:
        before, after = self._before, self._files()
        return sorted(name for name in before | after if before.get(name) != after.get(name))

    def _diff(self) -> str:
        after, text = self._files(), ""
        for name in self._changed():
            old, new = (
                files.get(name, b"").decode(errors="replace").splitlines(keepends=True)
                for files in (self._before, after)
            )
            text += "".join(unified_diff(old, new, name, name)) or f"{name} differs\n"
        return text

    def _ask_org(self, form: str) -> str:
        """Return the value of a form in an Emacs that has loaded nothing of org-agent."""
        files = " ".join(map(json.dumps, AGENDA_FILES))
        directory = json.dumps(str(self._root / "org"))
        start = f"(setq org-directory {directory} org-agenda-files '({files}))"
        show = f'(let ((v {form})) (princ (if (listp v) (mapconcat #\'identity v "\\n") v)))'
        arguments = ["--eval", start, "-l", str(HERE / "init.el"), "-l", "org", "--eval", show]
        command = [self._kernel.config.emacs, "-Q", "--batch", *arguments]
        done = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, encoding="utf-8", timeout=300
        )
        return done.stdout if done.returncode == 0 else f"Emacs failed: {done.stderr[-500:]}"


@contextmanager
def opened(case: Case, root: Path, cache: Path, url: str, corpus: Path | None) -> Iterator[Trial]:
    """Yield a trial on the tree that the request starts from, with the provider at `url`."""
    directory, home = root / "org", root / "home"
    write_tree(case, directory, home, corpus)
    ahead = NOW - datetime.now()
    # Org reads the system's clock for CLOSED and CLOCK lines, and must agree with the kernel.
    program, real = root / "emacs", shlex.quote(Config(home, None, os.environ).emacs)
    fake = f"faketime -m -f {ahead.total_seconds():+.0f}" if shutil.which("faketime") else ""
    program.write_text(f'#!/bin/sh\nexec {fake} {real} "$@"\n', "utf-8")
    program.chmod(0o755)
    config = Config(home, cache, SETTINGS | {"ORG_AGENT_RELAY_URL": url, "EMACS": str(program)})

    class Settings(OrgSettings):
        def now(self) -> datetime:
            return datetime.now() + ahead

    with ExitStack() as stack:
        emacs = _Emacs(config, directory, HERE / "init.el")
        stack.callback(emacs.close)
        emacs.events = []
        settings = emacs.call("settings", {}) | {"agenda_files": AGENDA_FILES}
        store = Store(Settings.from_json(settings))
        feeder = DiskFeeder(store, editor=emacs)
        emacs.feeds(store, feeder)
        feeder.load()
        kernel = Kernel(config, store, emacs, tools=ToolsForSkills)
        stack.callback(kernel.close)
        yield Trial(root, kernel, emacs)


def _item(item: Mapping[str, Any]) -> str:
    if item["kind"] == "text":
        return "".join(
            p if isinstance(p, str) else f"[{p.get('label') or p.get('title')}]"
            for p in item["parts"]
        )
    if item["kind"] == "call":
        return f"[call: {item['line']}{' FAILED: ' + str(item['result']) if item['error'] else ''}]"
    return f"[{json.dumps(item, ensure_ascii=False, default=str)[:2000]}]"
