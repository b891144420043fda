"""What is inside an entry."""

from datetime import date, datetime, time

import pytest

from org_agent.store import OrgSettings, Store, Timestamp
from store import oracle
from store.generate import BLOCKS, STAMPS, Writer

OBJECTS = [
    *STAMPS,
    "[[id:abc-1][A note]]",
    "[[file:b.org::*Two words]]",
    "[[./b.org]]",
    "[[#custom]]",
    "[[*A heading][on <2027-03-05 Fri>]]",
    "[[some words]]",
    r"[[https://e.org/a\[1\]]]",
    "[[wiki:Org]]",
    "https://e.org/a_(b)",
    "(see http://e.org/x.)",
    "<mailto:a@e.org>",
    "=https://e.org=",
    "~[[id:no]] <2027-03-05>~",
    "a=b",
    "=x=y <2027-03-05>=",
    "valid:word",
    "words",
]
LINES = [
    "CLOCK: [2027-03-04 Thu 9:00]--[2027-03-04 Thu 10:30] =>  1:30",
    "  CLOCK: [2027-03-04 Thu 23:00]--[2027-03-04 Thu 24:00] =>  1:00",
    "CLOCK: [2027-03-04 Thu 09:00]",
    "- [ ] open",
    "  + [X] done",
    "1. [@3] [-] partly",
    "- [ ]",
    "- [y] no box",
    "-[ ] no item",
]


def first(text, **settings):
    return oracle.holding({"a.org": text}, **settings).snapshot().documents["a.org"].entries[0]


def test_generated_bodies_hold_what_org_element_finds(tmp_path):
    writer = Writer(0, odd=False)

    def line():
        words = writer.choice(["", "", "", "# ", ": ", "- "]) + " ".join(writer.some(OBJECTS, 3))
        text = writer.choice([words, words, writer.choice(LINES)]) + "\n"
        opening, closing = writer.choice(BLOCKS)
        return writer.choice([text, text, f"{opening}\n{text}{closing}\n"])

    entries = (
        f"* A {writer.choice(OBJECTS)}\n{line()}{line()}" for _ in range(300 * oracle.ROUNDS)
    )
    files = {"a.org": "#+LINK: wiki https://w.org/%s\n" + "".join(entries)}
    [(snapshot, headings)] = oracle.ask(tmp_path, "details", [(files, "(require org-id)", None)])
    for entry, heading in zip(snapshot.documents["a.org"].entries, headings, strict=True):
        assert {
            "place": [entry.file, entry.line],
            "links": [list(link[:3]) for link in entry.links] or None,
            "timestamps": [stamp.text for stamp in entry.timestamps] or None,
            "clocks": [f"{c.minutes // 60}:{c.minutes % 60:02}" for c in entry.clocks] or None,
            "checkboxes": [box.state for box in entry.checkboxes] or None,
        } == heading, entry.text


def test_a_timestamp_is_a_value():
    stamp = Timestamp.parse("<2027-03-05 Fri 9:00-10:30 .+2d/4d -1w>")
    assert (stamp.date, stamp.time, stamp.end_time) == (date(2027, 3, 5), time(9), time(10, 30))
    assert [str(stamp.repeater), stamp.at_least.days, stamp.warning.days] == [".+2d", 4, 7]
    assert [Timestamp.parse(text) for text in (None, "<%%(x)>", "<0000-00-00>")] == [None] * 3


@pytest.mark.parametrize(
    ("text", "days"),
    [
        ("<2027-01-31 +1m>", [3, 31]),
        ("<2027-02-20 +2w>", [6, 20]),
        ("<2027-03-27 20:00 +36h>", [27, 29, 30]),
    ],
)
def test_repeats_fall_on_their_days(text, days):
    stamp = Timestamp.parse(text)
    assert [day for day in range(1, 32) if stamp.falls_on(date(2027, 3, day))] == days


def test_log_lines_cookies_and_checkboxes_are_read():
    entry = first("""\
* TODO Pack [1/2] today
:LOGBOOK:
- State "DONE"       from "TODO"       [2027-03-04 Thu 10:00] \\\\
  A note.
- State "TODO"       from              [2027-03-01 Mon 08:00]
- Rescheduled from "[2027-03-02 Tue]" on [2027-03-02 Tue 18:00]
- Removed deadline, was "[2027-03-09 Tue]" on [2027-03-03 Wed 18:00]
:END:
  - [X] the =blue= bag
""")
    assert entry.state_changes == (
        ("DONE", "TODO", datetime(2027, 3, 4, 10)),
        ("TODO", None, datetime(2027, 3, 1, 8)),
    )
    assert [
        (each.kind, each.was.date.day, each.when.day, each.removed) for each in entry.reschedules
    ] == [
        ("scheduled", 2, 2, False),
        ("deadline", 9, 3, True),
    ]
    assert (entry.cookie, entry.olp) == (("[1/2]", 1, 2), ("Pack today",))
    assert entry.checkboxes == (("  - [X] the =blue= bag", "the =blue= bag", "X", 2),)


def test_backlinks_follow_ids_titles_custom_ids_and_files():
    note = "notes/20270305T101500--boat__sea.org"
    snapshot = oracle.holding(
        {
            note: "* Hull [1/2]\n:PROPERTIES:\n:ID: h1\n:CUSTOM_ID: hull\n:END:\n"
            "* Hull\n[[*hull]]\n",
            "a.org": f"* Id\nid:h1\n* Title\n[[file:{note}::*Hull]]\n"
            f"* Custom\n[[./{note}::#hull]]\n"
            f"* File\n[[file:{note}]]\n"
            "* Denote\n[[denote:20270305T101500]]\n* Code\n=[[id:h1]]=\n",
        }
    ).snapshot()
    root, hull, second = snapshot.documents[note].root.subtree()
    assert [entry.title for entry in snapshot.backlinks(hull)] == ["Id", "Title", "Custom", "Hull"]
    assert [entry.title for entry in snapshot.backlinks(root)] == ["File", "Denote"]
    assert snapshot.backlinks(second) == []
    assert snapshot.by_id("20270305T101500") == [root]


def test_tables_are_rows_of_cells_and_one_in_a_block_is_not_a_table():
    text = "* A\n| a | b |\n|---+---|\n| 1 | 2\n#+begin_example\n| x |\n#+end_example\n"
    (entry,) = Store(OrgSettings(directory="/org")).snapshot().scan("a.org", text).entries
    assert entry.tables == ((("a", "b"), ("1", "2")),)
