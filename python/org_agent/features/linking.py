"""Make the edits that link one entry to another, with the kind of link that the tree uses."""

import posixpath
import re
from typing import Any, Literal, NamedTuple

from org_agent.core.plans import PlanError
from org_agent.features.related import is_roam
from org_agent.gate import anchors, escaping
from org_agent.gate.markup import in_brackets
from org_agent.gate.naming import NewNames
from org_agent.gate.node import Node
from org_agent.search.connections import destination
from org_agent.search.mentions import first_mention, names, plain_title
from org_agent.search.running_text import INLINE, WHOLE_LINE, running_text, title_start
from org_agent.store import Entry, Snapshot
from org_agent.store.links import read_links
from org_agent.store.syntax import without_cookies

Edit = dict[str, Any]
# When a link into plain Org goes by an ID, as `org-id-link-to-org-use-id` has it.
UseIds = Literal["never", "existing", "unless-custom", "always"]

_LONGEST_DESCRIPTION = 100
_LONGEST_CONTEXT = 4096
_ITEM_START = re.compile(r"\s*(?:(?:[-+*]|\d+[.)]?)\s*(?:\[.?\]?\s*)?)?")


class Linking(NamedTuple):
    """These `edits` write the `link`. If it goes by an ID, that is its `id`."""

    link: str
    edits: list[Edit]
    id: str | None


def link_mention(source: Entry, entry: Entry, snapshot: Snapshot, ids: UseIds) -> Linking:
    """Return what makes a link of the first mention of the entry in `source`, or PlanError."""
    mention = first_mention(names(entry), source)
    if not mention:
        raise PlanError(f"“{plain_title(source)}” no longer mentions “{plain_title(entry)}”")
    text, start, end = source.text, mention.start, mention.end
    made = _link(source, entry, text[start:end], snapshot, ids)
    if source.level and "\n" not in text[:start]:
        edit = _retitle(source, start - title_start(source), end - start, made.link, snapshot)
    else:
        edit = _replace(source, start, end, made.link)
    if not edit:
        raise PlanError(f"the text around the mention in {anchors.label(source)} needs your hand")
    return made._replace(edits=[*made.edits, edit])


def insert_link(source: Entry, at: int, entry: Entry, snapshot: Snapshot, ids: UseIds) -> Linking:
    """Return what puts a link to the entry `at` an offset in the text of `source`.

    If that is not in running text, the link gets a line at the end of the entry's own text.
    """
    title = plain_title(entry)
    words = title if len(title) <= _LONGEST_DESCRIPTION else title[:_LONGEST_DESCRIPTION] + "…"
    made = _link(source, entry, words or entry.document.stem, snapshot, ids)
    edit, text = None, source.text
    if (place := _place(source, at)) is not None:
        before = " " * bool(re.match(r"[^\s(“\"]", text[place - 1 : place]))
        after = " " * bool(re.match(r"[^\s.,;:!?)”\"]", text[place : place + 1]))
        edit = _replace(source, place, place, before + made.link + after)
    edit = edit or {"op": "append", "target": _target(source), "text": made.link}
    return made._replace(edits=[*made.edits, edit])


def _place(source: Entry, at: int) -> int | None:
    """Return the offset, at or after `at` on its line, where a link breaks nothing; or None."""
    text = running_text(source)
    heading = source.level and "\n" not in source.text[:at]
    if heading or not 0 <= at <= len(text.rstrip()) or WHOLE_LINE in text[at : at + 1]:
        return None
    if found := re.compile(rf"(?<=[\w{INLINE}])[\w{INLINE}]*").match(text, at):
        at = found.end()
    start, end = source.text.rfind("\n", 0, at) + 1, len(source.text[at:].partition("\n")[0]) + at
    if text[start:end].lstrip().startswith("|") or WHOLE_LINE in text[start:end]:
        return None
    return end if _ITEM_START.fullmatch(text, start, at) else at


def _target(entry: Entry) -> dict[str, Any]:
    return anchors.anchor(entry).model_dump(exclude_defaults=True)


def _replace(source: Entry, start: int, end: int, new: str) -> Edit | None:
    """Return the edit that replaces a stretch of the text, or None if there is none.

    An edit names its place by text that occurs once, so some goes with it from around the stretch.
    The gate escapes all new text, and that must change nothing of what is the user's.
    """
    body = Node.of(source, None).body
    start, end = (it - len(source.text) + len(body) for it in (start, end))
    for size in (0, *(2**power for power in range(2, _LONGEST_CONTEXT.bit_length()))):
        for left, right in ((size, 0), (0, size), (size, size)):
            first, last = max(start - left, 0), end + right
            old, written = body[first:last], body[first:start] + new + body[end:last]
            once = old.strip() and body.find(old) == body.rfind(old)
            if once and all(escaping.body(it) == it for it in (written, f"x {written}")):
                return {"op": "replace_text", "target": _target(source), "old": old, "new": written}
    return None


def _retitle(source: Entry, start: int, length: int, link: str, snapshot: Snapshot) -> Edit | None:
    """Return the edit that puts a link into a title, or None if it would change more of it."""
    for other in snapshot.backlinks(source):
        by_title = (it for it in other.links if it.type == "fuzzy" or (it.search or "#")[0] != "#")
        if any(destination(it, other, snapshot) is source for it in by_title):
            raise PlanError(
                f"the mention is in a heading that {anchors.label(other)} links to by its title,"
                " and that link would break"
            )
    title = source.title[:start] + link + source.title[start + length :]
    edit = {"op": "set_title", "target": _target(source), "title": title}
    return edit if escaping.value(title) == title else None


def _link(source: Entry, entry: Entry, words: str, snapshot: Snapshot, ids: UseIds) -> Linking:
    """Return a link from `source` to the entry, with the edit that gives it any ID it needs."""

    def leads_there(address: str) -> bool:
        links = read_links(
            f"[[{in_brackets(address)}]]", source.document.options.link_abbreviations
        )
        return any(destination(it, source, snapshot) is entry for it in links)

    def made(address: str, *edits: Edit) -> Linking:
        shown = words.replace("[", "(").replace("]", ")")
        identifier = address[3:] if address.startswith("id:") else None
        link = escaping.value(f"[[{in_brackets(address)}][{shown}]]")
        return Linking(link, list(edits), identifier)

    own, custom = entry.properties.get("ID"), entry.properties.get("CUSTOM_ID")
    unique = own and snapshot.by_id(own) == [entry]
    if is_roam(entry, snapshot):
        ids = "always"
    elif entry.document.identifier:
        # The privacy filter judges a denote: link by the whole note.
        ids = "always" if entry.private and not entry.document.root.private else "never"
    by_id = {"existing": unique, "unless-custom": unique or not custom}.get(ids, ids == "always")
    search = f"#{custom}" if custom else f"*{without_cookies(entry.title)}" if entry.level else ""
    address = _address(source, entry, search, snapshot)
    # Org would not find a heading by a title that an earlier one has, or that escaping changes.
    found = search != "*" and escaping.value(address) == address and leads_there(address)
    if found and (not by_id or (own and not unique)):
        return made(address)
    if unique:
        return made(f"id:{own}")
    new = NewNames(snapshot).id(Node.of(entry, None))
    if own and (custom or not entry.level):
        raise PlanError(f"no link can tell {anchors.label(entry)} from another entry")
    key = "CUSTOM_ID" if own else "ID"
    address = _address(source, entry, f"#{new}", snapshot) if own else f"id:{new}"
    return made(address, {"op": "set_property", "target": _target(entry), "key": key, "value": new})


def _address(source: Entry, entry: Entry, search: str, snapshot: Snapshot) -> str:
    """Return the address of the entry's file as seen from `source`, with a search in it."""
    if search and entry.document is source.document:
        return search
    path, here = (snapshot.settings.path(it.file) for it in (entry, source))
    far = entry.file.startswith("/") != source.file.startswith("/")
    address = f"file:{path if far else posixpath.relpath(path, here.parent)}"
    if identifier := entry.document.identifier:
        address = f"denote:{identifier}"
    return f"{address}::{search}" if search else address
