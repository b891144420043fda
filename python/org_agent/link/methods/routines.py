"""Routines, and the links in their reports."""

from typing import Any

from org_agent.link.session import Arguments, Session, method
from org_agent.perceive.events import position
from org_agent.routines import links


@method
def _follow(session: Session, arguments: Arguments) -> list[dict[str, Any]]:
    snapshot = session.kernel.store.snapshot()

    def place(address: str) -> dict[str, Any]:
        try:
            return position(links.follow(address, snapshot))
        except links.LinkError as error:
            return {"lost": str(error)}

    return [place(address) for address in arguments["links"]]
