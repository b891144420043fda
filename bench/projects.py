"""How well new projects are proposed, on real trees: python -m bench.projects.

A project is a heading with 3 to 12 children. For each inbox, three are taken out of the tree and
their children mixed with four children of a heading that stays and with 25 unrelated entries, each
from another file or else another heading. Further inboxes have only the last two kinds, and should
get no proposal. The skill then looks at each, as for org-agent-file-inbox. --backlog times it.
"""

import argparse
import random
import statistics
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from org_agent.core.config import Config
from org_agent.gate.plan import Plan
from org_agent.loop.kernel import Kernel
from org_agent.search.subject_words import plain_title, subject_words
from org_agent.skills.signal import Signal
from org_agent.store import DiskFeeder, Entry, OrgSettings, Store

from . import trees

NOW = datetime(2026, 1, 5, 12, 0)
INBOX = "inbox.org"
# The corpus uses some keywords that its authors set in their init files.
KEYWORDS = (("TODO", "STRT", "STARTED", "WAIT", "|", "DONE", "CNCL", "CANCELLED"),)
PROJECTS, PLACED, UNRELATED = 3, 4, 25


class NoEmacs:
    """An editor that keeps nothing, so that no inbox hears of the one before."""

    def call(self, *_, **__):
        return None

    notify = progress = refresh = call


@dataclass(frozen=True)
class Inbox:
    """The entries that wait, and the headings that are taken out with them."""

    entries: list[Entry]
    projects: list[Entry]


class Tree:
    """A kernel on a real tree, from which inboxes are drawn."""

    def __init__(self, kernel: Kernel) -> None:
        self.kernel, self._documents = kernel, dict(kernel.store.snapshot().user_documents)
        entries = [e for document in self._documents.values() for e in document.entries if e.title]
        self._leaves = [e for e in entries if not e.children and len(e.title.split()) > 2]
        self._large = [e for e in entries if len(e.children) >= PLACED + 3]
        self.projects = [
            e
            for e in entries
            if 3 <= len(e.children) <= 12
            and len(list(e.subtree())) <= 30
            and all(child.title for child in e.children)
        ]

    def draw(self, chance: random.Random, projects: int, unrelated: int) -> Inbox:
        taken, gone = [], set()
        for project in chance.sample(self.projects, len(self.projects)):
            if len(taken) < projects and gone.isdisjoint(project.subtree()):
                taken.append(project)
                gone.update(project.subtree())
        large = chance.choice([e for e in self._large if gone.isdisjoint(e.subtree())])
        entries = [child for project in taken for child in project.children]
        entries += chance.sample(large.children, PLACED)
        gone.update(large.subtree())
        leaves = [e for e in chance.sample(self._leaves, len(self._leaves)) if e not in gone]
        apart = [*{e.file: e for e in leaves}.values(), *{e.parent: e for e in leaves}.values()]
        entries += list(dict.fromkeys(apart + leaves))[:unrelated]
        return Inbox(chance.sample(entries, len(entries)), taken)

    @contextmanager
    def holding(self, inbox: Inbox) -> Iterator[None]:
        """Move the entries to the inbox, each as an open task with its own text, and then back."""
        store = self.kernel.store
        gone = {each for entry in inbox.entries + inbox.projects for each in entry.subtree()}
        files = {entry.file for entry in gone}
        for name in files:
            kept = (e.text for e in self._documents[name].root.subtree() if e not in gone)
            store.put(name, "".join(kept))
        store.put(INBOX, "".join(f"* TODO {e.title}\n{e.body.rstrip()}\n" for e in inbox.entries))
        self.kernel.services.ranker.wait()
        yield
        for name in files:
            store.put(name, self._documents[name].text)

    def send(self, kind: str, to: str, entry: Entry | None = None, **fields: str) -> list[Plan]:
        chain = self.kernel.send(Signal(kind, NOW, entry, fields, to=to))
        chain.wait()
        if chain.failures:
            sys.exit(f"the skill failed: {chain.failures}")
        return [each.decision.plan for each in chain.outcomes if each.status == "waiting"]

    def proposed(self, inbox: Inbox) -> list[tuple[Plan, list[Entry]]]:
        """Return each proposal for the inbox, with the entries of the real tree that it moves."""
        with self.holding(inbox):
            lines = [e.line for e in self.kernel.snapshot().documents[INBOX].root.children]
            real = dict(zip(lines, inbox.entries, strict=True))
            plans = self.send("sweep", "projects", name="inbox")
        return [(p, [real[e.target.line] for e in p.edits if e.op == "refile"]) for p in plans]


@contextmanager
def opened(folder: Path, model: str) -> Iterator[Tree]:
    with tempfile.TemporaryDirectory(prefix="org-agent-projects-") as home:
        config = Config(Path(home), Config.load().cache, {"ORG_AGENT_EMBEDDING_MODEL": model})
        store = Store(OrgSettings(directory=str(folder), home=home, todo_keywords=KEYWORDS))
        DiskFeeder(store).load()
        with closing(Kernel(config, store, NoEmacs(), clock=lambda: NOW)) as kernel:
            kernel.services.ranker.wait()
            if model != "none" and not kernel.services.meaning.index:
                sys.exit("The embedding model did not load; --model none measures words alone.")
            yield Tree(kernel)


def shares_word(project: Entry) -> bool:
    """Return whether three of its children have a subject word in common in their titles."""
    titles = (subject_words(plain_title(child.title)) for child in project.children)
    counts = Counter(stem for words in titles for stem in {word.stem for word in words})
    return max(counts.values(), default=0) >= 3


def score(tree: Tree, seed: int, inboxes: int, show: bool) -> Counter[str]:
    chance, counts = random.Random(seed), Counter[str]()
    for number in range(2 * inboxes):
        inbox = tree.draw(chance, PROJECTS * (number % 2), UNRELATED)
        proposed, found = tree.proposed(inbox), set()
        for plan, moved in proposed:
            parent, place = moved[0].parent, plan.edits[0].target
            true = parent in inbox.projects and all(e.parent is parent for e in moved)
            if inbox.projects:
                counts.update(proposals=1, true=true)
            if true:
                found.add(parent)
                counts["placed"] += (place.file, place.olp) == (parent.file, parent.olp[:-1])
            if show:
                print(
                    "true " if true else "FALSE", plan.edits[0].title, "→", place.file, *place.olp
                )
                print(*(f"     {e.parent.title[:30]} › {e.title[:70]}" for e in moved), sep="\n")
        counts["worded"] += sum(map(shares_word, inbox.projects))
        counts.update(projects=len(inbox.projects), found=len(found))
        counts["disturbed"] += bool(proposed and not inbox.projects)
    return counts


def time_backlog(tree: Tree, size: int) -> None:
    """Print the time of looking for projects, beside that of listing the backlog."""
    with tree.holding(tree.draw(random.Random(1), PROJECTS, size)):
        last = tree.kernel.snapshot().documents[INBOX].root.children[-1]
        steps = {
            "listing the backlog": lambda: tree.send("backlog", "triage"),
            "projects, after a capture": lambda: tree.send(
                "capture", "projects", last, type="entry"
            ),
            "projects, in the backlog": lambda: tree.send("sweep", "projects", name="inbox"),
        }
        medians = []
        for name, step in steps.items():
            times = []
            for _ in range(3):
                start, plans = time.perf_counter(), step()
                times.append(time.perf_counter() - start)
            medians.append(statistics.median(times))
            print(
                f"{name}: {medians[-1]:.2f} s, {medians[-1] / medians[0]:.1f}×, {len(plans)} plans"
            )


def main() -> None:
    parser = argparse.ArgumentParser("python -m bench.projects", description=__doc__)
    parser.add_argument("--trees", nargs="+", default=["exobrain", "worg", "dogen"])
    parser.add_argument("--seed", type=int, default=2)
    parser.add_argument("--inboxes", type=int, default=50, help="of each of the two kinds")
    parser.add_argument("--model", default="", help="as ORG_AGENT_EMBEDDING_MODEL")
    parser.add_argument("--show", action="store_true", help="print each proposal")
    parser.add_argument("--backlog", type=int, metavar="N", help="time an inbox of N entries")
    options = parser.parse_args()
    for name in options.trees[: 1 if options.backlog else None]:
        with opened(trees.corpus() / name, options.model) as tree:
            if options.backlog:
                time_backlog(tree, options.backlog)
                continue
            n = score(tree, options.seed, options.inboxes, options.show)
            print(
                f"{name}: {n['true']} of {n['proposals']} proposals are one project,"
                f" {n['placed']} of them in its place; {n['found']} of {n['projects']} projects"
                f" are found, and in {n['worded']} three titles share a word;"
                f" {n['disturbed']} of {options.inboxes} other inboxes get a proposal"
            )


if __name__ == "__main__":
    main()
