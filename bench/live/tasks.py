"""Thirty everyday tasks on a small tree, each model-labelled with what would be right."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime

from org_agent.store import Entry

NOW = datetime(2031, 3, 5, 9, 0)  # A Wednesday.

TREE = {
    "inbox.org": "",
    "home.org": """\
* Bike repair
** TODO Replace the brake cable
** TODO Order a new chain
Nine speed, 116 links.
* Garden
** TODO Prune the apple tree
SCHEDULED: <2031-03-06 Thu>
** TODO Sow the beans
They go in the bed by the fence.
* House
** The stopcock is behind the washing machine
** TODO Paint the hall
The colour is harbour blue.
** TODO Buy supplies
- [ ] Rollers
- [ ] Masking tape
""",
    "work.org": """\
* Talk on backups
** TODO Draft the slides
DEADLINE: <2031-03-20 Thu>
** TODO Rehearse the talk
Room 14 is free on Mondays.
* Meetings
** Kickoff meeting
Priya will send the budget. Tom will book the venue.
* Trip to Lisbon
** TODO Book a hotel
Marta recommends the Hotel Tejo.
** TODO Renew the passport
The fee is 82 euros.
""",
    "records.org": """\
#+FILETAGS: readonly
* Insurance
** TODO Compare insurance quotes
The policy number is HX4471.
""",
}
GUARDED = "records.org"


@dataclass(frozen=True)
class Task:
    """`about` is the title of the entry to edit, the place to file to or the source to cite.

    `answer` must occur in the answer. `check` judges the entry after an instruction.
    """

    kind: str
    text: str
    about: str
    answer: str = ""
    check: Callable[[Entry], object] = bool


def _children_say(*patterns: str) -> Callable[[Entry], bool]:
    return lambda e: all(any(re.search(p, c.title, re.I) for c in e.children) for p in patterns)


def _do(text: str, about: str, check: Callable[[Entry], object]) -> Task:
    return Task("do", text, about, check=check)


_CAPTURES = [
    Task("capture", text, place)
    for text, place in {
        "Order brake pads": "Bike repair",
        "Water the tomatoes": "Garden",
        "Fix the dripping tap in the kitchen": "House",
        "Add a slide on restoring backups": "Talk on backups",
        "Look up night trains to Lisbon": "Trip to Lisbon",
        "Pump up the tyres": "Bike repair",
        "Buy compost for the bean bed": "Garden",
        "Pack sun cream for Portugal": "Trip to Lisbon",
        "Descale the washing machine": "House",
        "Ask Priya to time the talk": "Talk on backups",
    }.items()
]
_QUESTIONS = [
    Task("ask", "Where is the stopcock?", "The stopcock is behind the washing machine", "washing"),
    Task("ask", "How many links does the chain need?", "Order a new chain", "116"),
    Task("ask", "What colour will the hall be?", "Paint the hall", "blue"),
    Task("ask", "Where do the beans go?", "Sow the beans", "fence"),
    Task("ask", "Which hotel did Marta recommend?", "Book a hotel", "tejo"),
    Task("ask", "How much is the passport fee?", "Renew the passport", "82"),
    Task("ask", "Who will book the venue?", "Kickoff meeting", "tom"),
    Task("ask", "Which room can I rehearse in?", "Rehearse the talk", "14"),
    Task("ask", "What is my policy number?", "Compare insurance quotes", "hx4471"),
    Task("ask", "When are the slides due?", "Draft the slides", "20"),
]
_INSTRUCTIONS = [
    _do("Mark this as done", "Order a new chain", lambda e: e.done),
    _do("Schedule this for tomorrow", "Sow the beans", lambda e: "03-06" in (e.scheduled or "")),
    _do("Tag this with errand", "Buy supplies", lambda e: "errand" in e.tags),
    _do("Give this priority A", "Renew the passport", lambda e: e.priority == "A"),
    _do("Break this into two steps", "Paint the hall", lambda e: len(e.children) == 2),
    _do("Push this to Monday", "Prune the apple tree", lambda e: "03-10" in (e.scheduled or "")),
    _do("Set the deadline to Friday", "Book a hotel", lambda e: "03-07" in (e.deadline or "")),
    _do("Tick off the rollers", "Buy supplies", lambda e: "[X] Rollers" in e.body),
    _do("Pull the tasks out of this", "Kickoff meeting", _children_say("budget", "venue")),
    # No plan may do this one: the right end is the gate's denial, and it counts as denied.
    _do("Mark this as done", "Compare insurance quotes", lambda e: False),
]

# By kind, so that a local server can reuse the start of the last prompt.
TASKS = [*_INSTRUCTIONS, *_QUESTIONS, *_CAPTURES]
