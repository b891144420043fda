"""Which unfiled entries are taken to share a subject. The cases are model-labelled."""

from types import SimpleNamespace

import numpy as np
import pytest

from org_agent.search.groups import Grouping
from org_agent.store import OrgSettings, Store
from support.agent import PROJECTS

TREE = PROJECTS + "* Books\n* DONE Attic\n** DONE Empty the attic\n"


def groups(titles, tree=TREE, index=None):
    store = Store(OrgSettings(directory="/org"))
    store.put("inbox.org", "".join(f"* TODO {title}\n" for title in titles.split("; ")))
    store.put("life.org", tree)
    inbox, filed = (store.snapshot().documents[name] for name in ("inbox.org", "life.org"))
    grouping = Grouping(inbox.entries, filed.root.subtree(), bool, lambda it: it.title, index)
    return [(group.words, len(group.entries)) for group in grouping.groups()]


@pytest.mark.parametrize(
    ("titles", "words", "count"),
    [
        ("Book flights to Lisbon; Buy milk; Lisbon: hotel; What to see in Lisbon?", "Lisbon", 3),
        ("Quote for solar panels; Solar panel grant; Ask if solar panels fit", "solar panels", 3),
        ("Insulate the attic; Buy an attic ladder; Light for the attic", "attic", 3),
        ("Order the oak kitchen worktop; Oil the oak kitchen worktop", "oak kitchen worktop", 2),
        ("Fliesen für die Küche; Küche streichen; Lampe für die Küche kaufen", "Küche", 3),
        ("Купить плитку для кухни; Покрасить кухню; Кухня: свет", "кухни", 3),
        ("预订婚礼场地; 婚礼请帖; 买婚礼蛋糕", "婚礼", 3),
    ],
)
def test_entries_on_a_new_subject_are_a_group(titles, words, count):
    assert groups(titles) == [(words, count)]


@pytest.mark.parametrize(
    "titles",
    [
        "Call the dentist; Call Mum; Call the bank; Buy milk; Buy stamps; Buy a new cable",
        "Pay the rent tomorrow; Pay Bob tomorrow; Pay the fine tomorrow",
        "Clean the oven; Cleaning the car; Clean up the desktop",
        "Milch kaufen; Schrauben kaufen; Geschenk für Oma kaufen",
        "Oil #errand; Stamps #errand; Parcel #errand",
        "Read https://example.org/a; Skim https://example.org/b; [[https://example.org/c][Yarn]]",
        "Call Bob about the rent; Bob's birthday; Return Bob's drill",
        "Kitchen tiles; Kitchen lamp",
        "Email Ann Smith about the rent; Ann Smith's birthday",
        "Invoice 1; Invoice 2; Invoice 3",
        "Order brake pads; Bleed the brakes; Adjust the brake lever",
        "Garden hose; Garden gloves; Garden gate",
    ],
)
def test_errands_copies_and_what_has_a_place_are_no_group(titles):
    assert groups(titles) == []


def test_a_large_backlog_needs_more_than_three_with_one_word():
    names = [a + b + c for a in "bcdfghjklm" for b in ("ao", "io", "uo") for c in "kmnprtvwxz"]
    others = "; ".join(names)
    assert groups(f"{others}; Kiln shelf; Kiln glaze; Kiln fuse") == []
    assert groups("; ".join([others, *(f"Kiln {name}x" for name in names[:8])])) == [("Kiln", 8)]


def test_meaning_takes_out_one_that_has_only_the_word_and_adds_one_that_lacks_it():
    def vector(excerpt, compute=True):
        return np.eye(2, dtype=np.float32)[int("snake" in excerpt)]

    vectors = SimpleNamespace(dimensions=2)
    index = SimpleNamespace(vector=vector, vectors=vectors, nearest=lambda *_: iter(()))
    titles = "Python typing; Python wheels; Feed the python, a snake"
    assert groups(titles) == [("Python", 3)] and groups(titles, index=index) == []
    assert groups(f"{titles}; Try mypy; Learn asyncio", index=index) == [("Python", 4)]
