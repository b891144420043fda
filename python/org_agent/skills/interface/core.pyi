from datetime import datetime
from typing import Any

class Event:
    """A signal, as `propose` and `trigger` get it. Each kind has further fields of its own."""

    kind: str
    """The name of the signal."""
    time: datetime
    """When it happened."""
    entry: Entry
    """The entry that it is about, or None for a signal about none."""
    private: bool
    """Whether it holds private text."""
    approved: bool
    """Whether the user has said yes beforehand to what would ask, as with --yes."""
    def __getattr__(self, name: str) -> Any: ...

class Plan:
    """A plan, as `verify` gets it."""

    edits: list[dict[str, Any]]
    """Its edits. Each "target", "to", "before" and "after" is an Entry. What an insert, shift,
    add_note or mend_drawer does is here once more, as older edits such as schedule that have
    "implied". Each edit also has four traits, true or false:
    it "moves" its target with all below it, "rewords" the user's text, changes its target's
    "dates", or "only_adds"."""
    why: str
    """The reason that its author gave."""
    skill: str
    """The skill that made it, or "you"."""
    caller: str | None
    """The name of the outside caller that made it with a tool, if one did."""
    sure: bool
    """Whether that skill would act alone."""
    private: bool
    """Whether it was derived from private text."""
    def after(self, entry: Entry) -> Entry | None:
        """The entry as the plan would leave it, or None if the plan archives it."""

class Proposal: ...
class Verdict: ...

given: dict[str, Any]
"""Under a heading with :TAKES:, of the heading that uses it: its "title", its "properties", and
"where" each of those is, as file:line."""

settings: dict[str, Any]
"""The skill's #+SETTING: lines, with the user's values in place of the defaults."""

def proposal(
    edits: list[Any],
    why: str,
    *,
    options: list[Any] | None = None,
    sure: bool = False,
    memo: str = "",
    asks: bool = False,
    replaces: str | None = None,
) -> Proposal:
    """A plan to return from `propose`. `options` are other places for its refile, each
    {"entry", "why"}, and a "score" from 0 to 1 if the review is to mark a doubtful one.
    `sure` tells the policy that the skill would act alone; `asks` sends it to
    the review whatever the policy. `memo` comes back with accepted, rejected and undone.
    It `replaces` the skill's own waiting proposal with that id, which is withdrawn."""

def proposals() -> list[dict[str, Any]]:
    """The proposals that wait in the review, each with its "id", "skill", "why" and "memo".

    Its "edits" are as the user has amended them, with entries for targets. A private one is
    listed only in a run that is private already. In a test or a dry run there are none.
    """

def allow(why: str = "", caller: bool = False) -> Verdict:
    """From `verify`: the plan may go ahead unasked. It takes :MAY: allow.

    For the plan of an outside caller this asks instead, unless `caller` is true.
    """

def ask(why: str) -> Verdict:
    """From `verify`: the plan waits for the user."""

def deny(why: str) -> Verdict:
    """From `verify`: the plan is not to happen."""

def emit(kind: str, **fields: Any) -> None:
    """Send a signal that :EMITS: names. A field is a text, a number, an entry or entries. All
    skills share one set of signals, so put the skill's name into that of a new one."""

def answer(value: Any) -> None:
    """Give plain data, which may hold entries, to whoever sent the signal."""

def notify(text: str) -> None:
    """Tell the user, in the echo area."""

def progress(text: str) -> None:
    """Say how far the run has come, to a user who waits for it."""

def remember(title: str, body: str = "", key: str | None = None, **properties: Any) -> None:
    """Add a note to the skill's notebook, in place of any with the same key. A key has letters,
    digits and . : / @ + - _, as a `digest` does. Properties come back as text, named in upper case."""

def recall() -> list[Entry]:
    """The notes in the skill's notebook, oldest first. A note's key is its property KEY."""

def forget(key: str) -> None:
    """Remove the note with this key."""

def learn(text: str, place: Entry, good: bool = True) -> None:
    """Teach the ranking that this text belongs, or does not belong, in this place."""

def user_places(subject: Entry | str) -> list[dict[str, Any]]:
    """Where the user's own skills would file this as a capture, by a dry run of each.

    Each item has the "skill", the place as "entry", the plan's "why", and its other "edits" to
    the capture, without their target. "entry" is None if the place is yet to be made, or the run
    may not see the plan. In a test or a dry run there are none.
    """

def retry(model: bool = True) -> None:
    """On plan-denied: run the denied skill again, with the reason, and with or without a model."""

def digest(text: str) -> str:
    """A short hash of the text, fit for a key."""

def soul(title: str, body: str = "") -> None:
    """Add a lesson to SOUL.org, for later prompts. It takes :MAY: soul."""

def crashed() -> dict[str, Any] | None:
    """With :MAY: repair_skill, on skill-crash or a signal that follows from it: the "skill", the
    "file" to write, its "text", the first and last lines of each block of its "code", the "line"
    and "reason" of the fault, the "event", and in "never" why it cannot be repaired, or None."""

def objection(edit: dict[str, Any]) -> str | None:
    """Why the gate would deny this repair_skill or install_skill edit, or None. It takes that
    edit in :MAY:."""

def rehearse(edit: dict[str, Any], about: str = "") -> dict[str, Any]:
    """With :MAY: install_skill: run the skill of such an edit dry, first on the entries that fit
    the words `about`. Gives its "rights", how many entries were "tried", sentences on what it
    "would" do, and its "failures", each an "entry" (or None) and a "reason"."""

def vocabulary() -> dict[str, Any]:
    """With :MAY: install_skill: what a new skill can use. Its "signals" and its ordinary "edits"
    give, by name, what each is "about" and its "fields". Its "interface" is lines of text."""

class Result:
    """In a test: what came of `run`."""

    edits: list[dict[str, Any]]
    """The edits of all proposals. A target is a dict with "file" and "olp"."""
    summary: list[str]
    """Those edits in the gate's words."""
    answers: list[Any]
    """What was given to `answer`."""
    notices: list[str]
    """What was given to `notify`."""
    signals: list[str]
    """The kinds of the signals that were emitted."""
    notes: list[str]
    """The titles of the notes that were remembered, or added to SOUL.org."""
    def text(self, name: str) -> str:
        """A file's text as the first proposal would leave it."""

class Judgement:
    """In a test: what came of `judge`."""

    verdict: str | None
    """The strictest word of this skill's rules, or None if they said nothing."""
    reasons: list[str]
    """Their reasons."""

def run(kind: str, entry: Entry | None = None, **fields: Any) -> Result:
    """In a test: send a signal to this skill, with no model, and change nothing."""

def configure(**values: Any) -> None:
    """In a test: give settings other values, for the calls of `run` and `judge` that follow."""

def judge(edits: list[Any], sure: bool = False) -> Judgement:
    """In a test: put a plan to this skill's rules."""
