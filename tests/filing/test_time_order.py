"""What the ranker makes of the entries' timestamps, by words alone."""

import random
from datetime import date, datetime, timedelta

import pytest

from org_agent.filing import Clues, Ranker
from org_agent.filing.days import UNKNOWN, days_of
from org_agent.search.meaning import Meaning
from org_agent.search.words import WordIndex
from org_agent.store import OrgSettings, Store

START, NOW = date(2020, 1, 1), datetime(2021, 6, 1, 9)


def stored(text):
    store = Store(OrgSettings(directory="/org", home="/home"))
    store.put("a.org", text)
    return store


def learnt(text):
    store = stored(text)
    meaning = Meaning(
        store, WordIndex(store), None, "none", models=None, notify=print, progress=print
    )
    ranker = Ranker(store, meaning)
    ranker.wait()
    return ranker


@pytest.mark.parametrize(
    ("text", "written", "worked"),
    [
        ("* [2020-03-04 Wed] A\nOf the war of [1914-07-28]", "2020-03-04", "2020-03-04"),
        ("* A\nCLOSED: [2020-05-06]\n:Created: <2020-03-04>", "2020-03-04", "2020-05-06"),
        ("* A\nCLOCK: [2020-05-06 Wed 9:00]\n- State [2020-03-04]", "2020-03-04", "2020-05-06"),
        ("* A\nSCHEDULED: <2020-09-09 Wed>\n[2020-03-04 Wed]", "2020-03-04", "2020-03-04"),
        ("* A\nSCHEDULED: <2020-09-09 Wed>", "2020-09-09", "2020-09-09"),
        ("* A\n[2020-13-45]", None, None),
        ("* A :crypt:\n[2020-03-04]", None, None),
        ("* A", None, None),
    ],
)
def test_an_entry_is_dated_by_its_timestamps(text, written, worked):
    (entry,) = stored(text).snapshot().documents["a.org"].entries
    days = [date.fromisoformat(it).toordinal() if it else UNKNOWN for it in (written, worked)]
    assert days_of(entry) == tuple(days)


def bursts(*, lasting):
    """Return a file in which three tasks on one subject are written on a day, and the subjects.

    A subject comes back to its project if it is `lasting`, and else goes anywhere each time.
    """
    rng = random.Random(1)
    subjects = [["".join(rng.choices("bcdfgklmnprt", k=6)) for _ in range(6)] for _ in range(8)]
    projects = [[f"* Project {number}"] for number in range(8)]
    for number in range(100):
        subject, day = rng.randrange(8), START + timedelta(5 * number)
        own = "".join(rng.choices("bcdfgklmnprt", k=6))
        projects[subject if lasting else rng.randrange(8)] += [
            f"** TODO [{day}] {own} {own[::-1]} {' '.join(rng.sample(subjects[subject], 2))}"
            for _ in range(3)
        ]
    return "\n".join(line for project in projects for line in project) + "\n", subjects


def test_confidence_is_earned_where_the_past_foretold_the_places():
    text, subjects = bursts(lasting=True)
    ranking = learnt(text).rank(Clues(" ".join(subjects[3][:3]), now=NOW))
    assert ranking.confident and ranking.places[0].entry.title == "Project 3"


def test_what_was_written_on_the_same_day_or_later_earns_no_confidence():
    """Each task has two twins beside it, so that one which is only hidden is always found."""
    text, _ = bursts(lasting=False)
    ranker = learnt(text)
    tasks = [line.partition("] ")[2] for line in text.splitlines() if "] " in line]
    assert not any(ranker.rank(Clues(task, now=NOW)).confident for task in tasks[::10])


@pytest.mark.parametrize("sign", ["[{}]", "CLOCK: [{} Mon 09:00]", '- State "NEXT" [{}]'])
def test_of_two_like_places_the_one_that_was_worked_in_lately_comes_first(sign):
    def project(name, day):
        tasks = (
            f"** TODO Mark the {it}\n{sign.format(day)}\n" for it in ("essays", "exam", "quiz")
        )
        return f"* {name}\n{''.join(tasks)}"

    for now, old in ("Spring", "Autumn"), ("Autumn", "Spring"):
        parts = sorted([project(now, "2021-05-30"), project(old, "2020-10-01")])
        ranking = learnt("".join(parts)).rank(Clues("Mark the homework", now=NOW))
        assert ranking.places[0].entry.title == now
