"""Have a player, in the place of the model, file real captures; score it against the ranker.

SPLITS is a folder that split-by-time has made. The captures are spread evenly over its splits. Each
goes through the skill inbox in a kernel of its split, and all are asked about at once. The player
gets the command PLAYER/relay and nothing else; its --help says how to play.
"""

import argparse
import json
import os
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import asdict, dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Any

from bench.requests.relay import Relay, save
from bench.requests.trial import SETTINGS

from org_agent.cli.batch_emacs import BatchEmacs
from org_agent.core.config import Config
from org_agent.loop.kernel import Kernel
from org_agent.loop.think import open_cascade
from org_agent.skills.chain import Chain
from org_agent.skills.job import Job
from org_agent.skills.run import run_handler
from org_agent.skills.signal import Signal
from org_agent.store import DiskFeeder, OrgSettings, Store
from org_agent.tools import ToolsForSkills

INBOX = "inbox.org"
# The corpus uses some keywords that its authors set in their init files.
KEYWORDS = (("TODO", "STRT", "WAIT", "|", "DONE", "CNCL"),)

Place = tuple[str, int]


@dataclass(frozen=True)
class Filed:
    """One capture: the author's place, the ranker's twenty, and what the skill proposed."""

    text: str
    right: Place
    ranked: list[Place]
    proposed: Place | None
    requests: int


class Split:
    """A kernel on one tree, which it has learnt. Each capture's run has an inbox of its own."""

    def __init__(self, tree: Path, config: Config, stack: ExitStack) -> None:
        settings = OrgSettings(directory=str(tree), home=str(config.home), todo_keywords=KEYWORDS)
        store, emacs = Store(settings), BatchEmacs(config, tree, None)
        stack.callback(emacs.close)
        emacs.feeds(store, feeder := DiskFeeder(store))
        feeder.load()
        self._kernel = Kernel(config, store, emacs, tools=ToolsForSkills)
        stack.callback(self._kernel.close)
        self._kernel.services.ranker.wait()

    def file(self, case: dict[str, Any], name: str, relay: Relay) -> Filed:
        """Return what comes of the capture. Its requests are the series of that name."""
        kernel, now = self._kernel, datetime.fromisoformat(case["now"])
        snapshot = kernel.snapshot()
        inbox = snapshot.scan(INBOX, "* TODO " + "\n ".join(case["text"].split("\n")) + "\n")
        snapshot = snapshot.replacing([inbox])
        asked = kernel.send(Signal("suggest", now, None, {"text": case["text"], "limit": 20}))
        asked.wait()
        ranked = [_place(each["entry"]) for each in asked.answers[0]["places"]]
        loaded = kernel.library.skills["inbox"]
        signal = Signal("capture", now, inbox.entries[0], {"text": case["text"], "type": "entry"})
        with relay.series(name) as url:
            env = {**kernel.config.env, "ORG_AGENT_RELAY_URL": url}
            cascade = open_cascade(env, kernel.library, kernel.editor, kernel.clock, _warn)
            resources = replace(kernel.resources, cascade=cascade, consent=None)
            job = Job(loaded, loaded.skill.handlers[0], signal)
            result = run_handler(job, snapshot, resources, Chain(), now)
        edits = [edit for each in result.effects.proposals for edit in each.plan.edits]
        moves = [_place(e.model_dump(exclude_none=True)["to"]) for e in edits if e.op == "refile"]
        right, requests = (case["file"], case["line"]), len(relay.exchanges(name))
        return Filed(case["text"], right, ranked, next(iter(moves), None), requests)


def _place(target: dict[str, Any]) -> Place:
    return target["file"], target.get("line", 0)


def _warn(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def drawn(splits: Path, count: int) -> list[tuple[Path, dict[str, Any]]]:
    """Return so many captures, at even distances, each with its tree."""
    cases = [
        (path.with_name("tree"), json.loads(line))
        for path in sorted(splits.rglob("captures.jsonl"))
        for line in path.read_text("utf-8").split("\n")
        if line
    ]
    count = min(count, len(cases))
    return [cases[number * len(cases) // count] for number in range(count)]


def scores(filed: list[Filed]) -> dict[str, int]:
    """Return the counts that tell the model from the ranker."""
    hits = [(each.proposed == each.right, each.ranked[:1] == [each.right]) for each in filed]
    outside = [each for each in filed if each.proposed and each.proposed not in each.ranked]
    return {
        "captures": len(filed),
        "the model is right": sum(model for model, _ in hits),
        "the ranker is right": sum(ranker for _, ranker in hits),
        "only the model": hits.count((True, False)),
        "only the ranker": hits.count((False, True)),
        "the answer is among the twenty": sum(each.right in each.ranked for each in filed),
        "it looked further": sum(each.requests > 1 for each in filed),
        "it chose outside the twenty": len(outside),
        "and was right": sum(each.proposed == each.right for each in outside),
        "requests": sum(each.requests for each in filed),
    }


def main() -> int:
    parser = argparse.ArgumentParser("python -m bench.requests.filing", description=__doc__)
    parser.add_argument("splits", type=Path, metavar="SPLITS")
    parser.add_argument("results", type=Path, metavar="RESULTS", help="a folder")
    parser.add_argument("player", type=Path, metavar="PLAYER", help="another folder")
    parser.add_argument("--captures", type=int, default=60, metavar="N")
    # Each run keeps one of the sandbox's 32 workers, and its tools need some too.
    parser.add_argument("--at-once", type=int, default=20, choices=range(1, 25), metavar="N")
    parser.add_argument("--model", default="", help="as ORG_AGENT_EMBEDDING_MODEL")
    options = parser.parse_args()
    if not (cases := drawn(options.splits.resolve(), options.captures)):
        parser.error(f"{options.splits} has no captures.jsonl with a capture in it")
    options.results.mkdir(parents=True, exist_ok=True)
    env = SETTINGS | {
        "EMACS": os.environ.get("EMACS", "emacs"),
        "ORG_AGENT_EMBEDDING_MODEL": options.model,
        "ORG_AGENT_RELAY_URL": "http://127.0.0.1/set-for-each-capture",
        "ORG_AGENT_INBOX__REWORD": "false",
    }
    with ExitStack() as stack:
        home = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="org-agent-filing-")))
        config = Config(home, Config.load().cache, env)
        splits = {tree: Split(tree, config, stack) for tree in dict(cases)}
        relay = Relay(options.player.resolve())
        print(f"The player's command is {relay.command}", flush=True)
        pool = stack.enter_context(ThreadPoolExecutor(options.at_once))
        stack.callback(relay.close, linger=5)
        stack.callback(pool.shutdown, wait=False, cancel_futures=True)
        runs = [
            pool.submit(splits[tree].file, case, str(number), relay)
            for number, (tree, case) in enumerate(cases, 1)
        ]
        filed = [run.result() for run in runs]
    for number in range(1, len(filed) + 1):
        save(relay.exchanges(str(number)), options.results / f"{number:02}.json")
    lines = (json.dumps(asdict(each), ensure_ascii=False) + "\n" for each in filed)
    (options.results / "filed.jsonl").write_text("".join(lines), "utf-8")
    for name, count in scores(filed).items():
        print(f"{name:32}{count:4}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
