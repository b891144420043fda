"""Reviewing proposals."""

from typing import Any

from org_agent.commands import review
from org_agent.link.session import Arguments, Session, method


@method
def _examine(session: Session, arguments: Arguments) -> dict[str, Any]:
    return review.examine(session.kernel, arguments["proposal"])


@method
def _outdated(session: Session, arguments: Arguments) -> list[str]:
    return [p["id"] for p in arguments["proposals"] if review.outdated(session.kernel, p)]


@method
def _withdrawn(session: Session, arguments: Arguments) -> None:
    review.withdrawn(session.kernel, arguments["proposal"])


@method
def _amend(session: Session, arguments: Arguments) -> dict[str, Any]:
    return review.amend(session.kernel, arguments["proposal"], arguments["change"])


@method
def _accept(session: Session, arguments: Arguments) -> dict[str, Any]:
    return review.accept(session.kernel, arguments["proposal"])


@method
def _perform(session: Session, arguments: Arguments) -> dict[str, Any]:
    memo = arguments.get("memo") or ""
    return review.perform(session.kernel, arguments["why"], arguments["edits"], memo)


@method
def _rejected(session: Session, arguments: Arguments) -> None:
    review.tell(session.kernel, "rejected", arguments["proposal"], reason=arguments.get("reason"))


@method
def _undone(session: Session, arguments: Arguments) -> None:
    review.tell(session.kernel, "undone", arguments)
