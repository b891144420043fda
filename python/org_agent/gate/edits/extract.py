"""This edit makes a note, a file of its own, out of a subtree.

The heading stays, with a link to the note and with all that makes it a task: Org's agenda and
clock table read keywords, dates and clocks only from a heading.
"""

import posixpath
import re
from collections.abc import Iterator
from typing import Literal

from org_agent.core.plans import Fields, Target, Text
from org_agent.gate import anchors, entry_parts, escaping, naming, references
from org_agent.gate.draft import Draft
from org_agent.gate.edits.base import Edit, SimulatedEdit
from org_agent.gate.edits.properties import SPECIAL
from org_agent.gate.entry_parts import Body, Property
from org_agent.gate.node import Node
from org_agent.gate.references import attachments, file_settings
from org_agent.gate.verdicts import Denied, Reason
from org_agent.store import Document, details
from org_agent.store.privacy import private_tags
from org_agent.store.syntax import without_cookies

_OF_THE_HEADING = re.compile(
    "AGENT_.*|APPT_WARNTIME|ARCHIVE.*|BLOCKER|CATEGORY|CLOCK_.*|CUSTOM_ID|EFFORT|LAST_REPEAT"
    "|LOGGING|LOG_INTO_DRAWER|NOBLOCKING|REPEAT_TO_STATE|STYLE|TRIGGER"
)
_ACTIVE = re.compile(r"<\d{4}-\d\d-\d\d[^>\n]*>(?:--<\d{4}-\d\d-\d\d[^>\n]*>)?")
_TODO_LINE = re.compile(r"^[ \t]*(#\+(?:seq_|typ_)?todo:.*)", re.IGNORECASE | re.MULTILINE)


class Extract(Edit):
    """Make a note of the entry's text and children, in this file or folder, and link to it."""

    op: Literal["extract"]
    file: Text

    moves = True

    @classmethod
    def step_fields(cls) -> tuple[str, ...]:
        return "op", "target", "note", "front", "properties", "keys", "first", "link"

    def simulate(self, simulated: SimulatedEdit) -> Fields:
        node, draft = simulated.target, simulated.draft
        if self.target.day:
            raise Denied('name the day by its "olp"')
        title, tags = _plain_title(node), list(dict.fromkeys(node.tags))
        name = self._name(simulated, title, tags)
        note = draft.create(name)
        note.title, note.tags = title, tuple(tags)
        if simulated.was_private and not draft.is_private(note):
            note.tags += (draft.private_tag(node),)
        key = simulated.key(note)
        identifier = node.properties.get("ID") or draft.names.id(node)
        draft.passed_ids.add(identifier)
        source = draft.file(node) or ""
        move = references.Move(draft, note, None, source, name, simulated.key)
        move.redirect = references.Redirect(node, identifier, prefers_id=True)
        with draft.keeping_footers(node):
            body = Body.of(node)
            step = _fill(move, node, body, identifier)
            _move_children(move, node)
            link = f"[[{_address(name, identifier)}][{title}]]\n{_appointments(body.text)}"
            node.append(link.removesuffix("\n"))
        move.concerns += file_settings.carried(body.text, name)
        simulated.concerns += [*move.concerns, *_leaving_agenda(node, note, draft, body.text)]
        simulated.detail, simulated.settled = name, {"file": name}
        created = {"title": title, "id": identifier, "as": None}
        simulated.implied += [
            {"op": "create_file", "target": note, **created, "implied": True},
            # This is not marked "implied", which rules pass over: they must judge it in full.
            {"op": "refile", "target": node, "to": note},
            {"op": "append", "target": node, "text": link.strip(), "implied": True},
            *move.replacements(),
        ]
        return step | {"note": key, "first": move.steps, "link": link}

    def _name(self, simulated: SimulatedEdit, title: str, tags: list[str]) -> str:
        """Return the name of the note's file, or raise Denied."""
        draft, snapshot = simulated.draft, simulated.draft.snapshot
        private = private_tags(snapshot.settings, snapshot.scan("note.org", ""))
        if simulated.was_private and not private.any_of(tags):
            tags = [*tags, *snapshot.settings.private_tags[:1]]
        name = self.file
        if name not in snapshot.documents:
            name = draft.names.note(self.file, title, tags, simulated.now)
        name = anchors.file_name(Target(file=name), snapshot)
        if name in snapshot.documents or name in draft.roots:
            raise Denied(f"{name} exists already; choose another name, or refile the entry there")
        if not name.endswith(".org"):
            raise Denied(f"{name} is an archive, not a note")
        if len(posixpath.basename(name).encode()) > 250:
            raise Denied(f"{name} is too long for the name of a file; give a shorter one")
        if naming.denote_time(self.file) and not self.file.endswith(posixpath.basename(name)):
            why = f"another note has the identifier of {self.file}, so this one would be {name}"
            simulated.concerns.append(Reason("ask", why))
        return name

    def summary(self, simulated: SimulatedEdit) -> str:
        return f"Extract {simulated.title} to the note {simulated.detail}{simulated.others_updated}"


def _address(name: str, identifier: str) -> str:
    """Return where a link to the note points. Denote finds backlinks only by its own kind."""
    time = naming.denote_time(name)
    return f"denote:{time.strftime(naming.DENOTE.time_format)}" if time else f"id:{identifier}"


def _plain_title(node: Node) -> str:
    """Return the node's title as words alone, which can also be the description of a link."""
    title = details.links_as_shown(without_cookies(node.title))
    title = re.sub(r"\[fn:[^\]]*\]|<{2,}|>{2,}", "", title)
    title = _ACTIVE.sub(lambda it: re.sub("[<>]", "", it[0]), title)
    title = re.sub(r"(?<=\])(?=\]|$)|(?<=\[)(?=\[)", escaping.ESCAPE, title.strip())
    if not title:
        raise Denied("the entry has no title to give to the note")
    return escaping.value(title)


def _goes_to_the_note(it: Property) -> bool:
    stays = _OF_THE_HEADING.fullmatch(it.name) or SPECIAL.fullmatch(it.name)
    return not (stays or it.overridden or _ACTIVE.search(it.value))


def _fill(move: references.Move, node: Node, body: Body, identifier: str) -> Fields:
    """Give the note its front matter, and the node's properties and text; return the fields."""
    note = move.top
    going = [it for it in entry_parts.properties(node) if it.name == "ID" or _goes_to_the_note(it)]
    pairs = [["ID", identifier], *([it.key, it.value] for it in going if it.name != "ID")]
    if category := node.properties.get("CATEGORY"):
        pairs.append(["CATEGORY", category])
    for key, value in pairs:
        note.write_property(key, value)
    for it in going:
        node.write_property(it.name, None)
    front = "".join(f"{line}\n" for line in _front_matter(move, node))
    note.body = front + (body.text and f"\n{body.text}")
    note.own_hazards = entry_parts.users_hazards(node) + escaping.hazards(front)
    node.removed_hazards += escaping.hazards(body.text)
    node.body = body.log + body.blank
    return {"front": front, "properties": pairs, "keys": [it.name for it in going]}


def _front_matter(move: references.Move, node: Node) -> Iterator[str]:
    note = move.top
    tags = f":{':'.join(note.tags)}:" if note.tags else ""
    if time := naming.denote_time(move.destination):
        yield f"#+title:      {note.title}"
        yield f"#+date:       [{time:%Y-%m-%d %a %H:%M}]"
        yield f"#+filetags:   {tags}".rstrip()
        yield f"#+identifier: {time.strftime(naming.DENOTE.time_format)}"
    else:
        yield f"#+title: {note.title}"
        yield from [f"#+filetags: {tags}"] if tags else []
    below = list(node.subtree())[1:]
    yield from _settings(below, move.draft.document(node), move.draft.document(note))


def _settings(nodes: list[Node], old: Document, new: Document) -> Iterator[str]:
    """Yield the lines with which the nodes read in the `new` file as they do in the `old`."""

    def state(document: Document, node: Node) -> tuple[bool, bool]:
        word = node.todo or node.title.partition(" ")[0]
        return word in document.todo_keywords, word in document.done_keywords

    if any(state(old, node) != state(new, node) for node in nodes):
        # The file's own lines also have the keys and what is to be logged.
        own = [] if old.options.setup_files else _TODO_LINE.findall(old.root.text)
        yield from own or [f"#+todo: {' '.join([*old.todo_keywords, '|', *old.done_keywords])}"]
    if old.priorities != new.priorities and old.priorities and any(it.priority for it in nodes):
        highest, lowest = old.priorities[0], old.priorities[-1]
        yield f"#+priorities: {highest} {lowest} {old.options.default_priority}"
    if old.odd_levels != new.odd_levels and any(node.children for node in nodes):
        yield f"#+startup: {'odd' if old.odd_levels else 'oddeven'}"


def _move_children(move: references.Move, node: Node) -> None:
    """Move the node's children to the note, and rewrite what they and the note refer to."""
    note, children = move.top, node.children
    # A move is judged from where its text stands before it, so the note is put there meanwhile.
    for child in children:
        child.detach()
        note.add_child(child)
    node.add_child(note)
    references.keep_text(move)
    attachments.keep(move)
    note.detach()
    for child in children:
        child.detach()
        node.add_child(child)
    move.move_children(node, note)


def _appointments(text: str) -> str:
    """Return the text's active timestamps as lines: the agenda shows none above all headings."""
    stamps = _ACTIVE.findall(details.blanked(details.prose(text), details.BRACKET_LINK))
    return escaping.value("".join(f"{stamp}\n" for stamp in dict.fromkeys(stamps)))


def _leaving_agenda(node: Node, note: Node, draft: Draft, text: str) -> Iterator[Reason]:
    """Yield a reason to ask if the agenda would show less than before, or more."""
    settings, name = draft.snapshot.settings, draft.file(note) or ""
    if node.commented:
        yield Reason("ask", f'what is in "{node.title}" would no longer be marked COMMENT')
    if not settings.is_agenda_file(draft.file(node) or ""):
        return
    if "<%%(" in text or ("%%(" in text and not settings.is_agenda_file(name)):
        yield Reason("ask", f'a diary date in the text of "{node.title}" would leave the agenda')
    open_keywords = draft.document(node).todo_keywords
    shown = [
        it
        for it in note.subtree()
        if it.stars and (it.todo in open_keywords or _ACTIVE.search(it.text) or "%%(" in it.text)
    ]
    if shown and not settings.is_agenda_file(name):
        more = f" and {len(shown) - 1} more" if shown[1:] else ""
        why = f'"{shown[0].title}"{more} would leave the agenda, unless {name} is an agenda file'
        yield Reason("ask", why)
