"""The commands that change files: capture, apply and undo."""

import sys
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from org_agent.act import Outcome, Ticket
from org_agent.chain import Chain
from org_agent.cli import DONE, FAILED, WAITING, Refusal
from org_agent.cli.tree import open_kernel
from org_agent.commands import review
from org_agent.decide import Author
from org_agent.plans import USER, PlanError, read_plan
from org_agent.signals import Signal, new_id

INBOX = "inbox.org"
MOST_BYTES = 8 * 2**20
_USER = Author(USER)


def apply(options: Namespace) -> int:
    try:
        with sys.stdin.buffer if options.plan == "-" else Path(options.plan).open("rb") as file:
            data = file.read(MOST_BYTES + 1)
        if len(data) > MOST_BYTES:
            raise PlanError(f"a plan may have at most {MOST_BYTES >> 20} MB")
        plan = read_plan(data)
    except OSError as error:
        raise Refusal(f"{options.plan}: {error.strerror}") from None
    except PlanError as error:
        raise Refusal(f"{options.plan}: {error}") from None
    with open_kernel(options) as kernel:
        ticket = Ticket(new_id(kernel.clock()), "org-agent apply", options.yes)
        return report([kernel.submit(plan, _USER, ticket)])


def capture(options: Namespace) -> int:
    title, _, body = options.text.strip().replace("\r\n", "\n").partition("\n")
    with open_kernel(options) as kernel:
        snapshot = kernel.snapshot()
        inbox = snapshot.documents.get(INBOX)
        insert: dict[str, Any] = {"op": "insert", "target": {"file": INBOX}, "title": title}
        first, _, rest = title.partition(" ")
        if rest and first in (inbox or snapshot.scan(INBOX, "")).todo_keywords:
            insert |= {"todo": first, "title": rest}
        create = [] if inbox else [{"op": "create_file", "target": {"file": INBOX}}]
        try:
            plan = read_plan(
                {"why": "You captured it", "edits": [*create, insert | {"body": body}]}
            )
        except PlanError as error:
            raise Refusal(str(error)) from None
        ticket = Ticket(new_id(kernel.clock()), "org-agent capture", approved=True)
        if (status := report([kernel.submit(plan, _USER, ticket)])) != DONE:
            return status
        entry = kernel.snapshot().documents[INBOX].root.children[-1]
        signal = Signal("capture", kernel.clock(), entry, {"text": options.text, "type": "entry"})
        chain = kernel.send(signal, Chain(approved=options.yes))
        chain.wait()
        return report_chain(chain)


def undo(options: Namespace) -> int:
    with open_kernel(options) as kernel:
        result = kernel.editor.call("undo", {})
        if result["status"] != "undone":
            raise Refusal(result["reason"])
        for line in result.get("summary") or [result["why"]]:
            print(f"Undone: {line}")
        if (record := result["record"]) and (record["skill"] != _USER.skill or record["memo"]):
            kernel.editor.refresh(result.get("files") or ())
            review.tell(kernel, "undone", record)
        return _problems(result.get("problems") or ())


def report_chain(chain: Chain) -> int:
    """A denial that a later attempt made good is told, but is not a failure."""
    status = report(chain.outcomes)
    statuses = [outcome.status for outcome in chain.outcomes]
    if "denied" in statuses[:-1] and statuses[-1] != "denied" and "refused" not in statuses:
        status = WAITING if "waiting" in statuses else DONE
    return FAILED if chain.failures else status


def report(outcomes: Sequence[Outcome]) -> int:
    """Say what became of each plan, and give the exit status."""
    statuses = {DONE}
    for outcome in outcomes:
        decision, reasons = outcome.decision, "; ".join(outcome.reasons)
        if outcome.status == "applied":
            print(*(f"Done: {line}" for line in decision.summary), sep="\n")
            statuses.add(_problems(outcome.reasons))
        elif outcome.status == "waiting":
            print(*(f"Proposed: {line}" for line in decision.summary), sep="\n")
            print(f"Why: {decision.plan.why}\n\n{decision.diff()}")
            print(f"It asks, as {reasons}. Accept it in M-x org-agent-review.")
            statuses.add(WAITING)
        elif outcome.status != "dismissed":
            print(f"org-agent: {outcome.status}: {reasons}", file=sys.stderr)
            statuses.add(FAILED)
    return FAILED if FAILED in statuses else max(statuses)


def _problems(sentences: Sequence[str]) -> int:
    for sentence in sentences:
        print(f"org-agent: {sentence}", file=sys.stderr)
    return FAILED if sentences else DONE
