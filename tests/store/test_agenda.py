"""The day's agenda, against org-agenda-list."""

import re
from datetime import date, time, timedelta

from store import oracle
from store.generate import Writer

DAYS = [-3, 0, 1, 7, 31]
SETTINGS = [
    "(org-deadline-warning-days . 3)",
    "(org-scheduled-delay-days . 2)",
    "(org-scheduled-past-days . 10)",
    "(org-deadline-past-days . 5)",
    "(org-agenda-skip-scheduled-if-done . t)",
    "(org-agenda-skip-deadline-if-done . t)",
    "(org-agenda-skip-timestamp-if-done . t)",
]
REPEATERS = [" +1d", " +1w", " ++2d", " .+3d", " +1m", " +1y", " +0d"]


def entry(writer, today):
    def stamp(marks=True, brackets="<>"):
        day = today + timedelta(writer.choice([*DAYS, *DAYS, -365, -30, -14, -7, -1, 2, 14, 15]))
        # Org 9.5 takes a range's time from either end, or from the title.
        times = ["", "", " 9:30", " 14:00-15:30"][: 4 if marks else 3 if writer.odd else 1]
        text = f"{day:%F %a}" + writer.choice(times)
        if marks:
            text += writer.maybe(0.4, writer.choice(REPEATERS))
            text += writer.maybe(0.2, writer.choice([" -2d", " -1w", " -1m", " --3d"]))
        return brackets[0] + text + brackets[1]

    heading = "*" * writer.randint(1, 3) + writer.choice([" ", " TODO ", " TODO ", " DONE "])
    heading += writer.maybe(0.04, "COMMENT ") + writer.choice(
        ["Call"] * 5 + ["At 3pm", "8:15-9:00"] * writer.odd
    )
    heading += writer.maybe(0.04, " :ARCHIVE:") + "\n"
    if writer.random() < 0.1:
        planned = stamp(marks=False)[:-1] + writer.choice([" .+2d/4d>", " +1w>"])
        return f"{heading}SCHEDULED: {planned}\n:PROPERTIES:\n:STYLE: habit\n:END:\n"
    keywords = writer.some(["SCHEDULED", "DEADLINE"], 2)
    planning = " ".join(
        f"{word}: {stamp(brackets=writer.pick(['<>'], ['[]']))}" for word in keywords
    )
    bodies = [
        f"On {stamp()}.\n",
        f"{stamp(False)}--{stamp(False)}\n",
        f"Noted {stamp(brackets='[]')}\n",
        f":PROPERTIES:\n:WHEN: {stamp()}\n:END:\n",
        f"# {stamp()}\n: {stamp()}\n={stamp()}=\n",
        f"#+begin_src org\n{stamp()}\n{stamp(False)}--{stamp(False)}\n#+end_src\n",
    ]
    return heading + (planning and planning + "\n") + "".join(writer.some(bodies, 2))


def from_org(file, line, kind, clock, leader):
    kind = {"block": "timestamp"}.get(kind, kind.split("-")[-1])
    days = re.search(r"(In|Sched\.)? *([0-9]+) ?[dx]", leader or "")
    return line, kind, clock or -1, int(days[2]) * (-1 if days[1] == "In" else 1) if days else 0


def from_store(item, habits):
    # Org shows a range's end as its time on the last day, and a graph for a habit's delay.
    clock = item.start or item.end
    days = 0 if item.habit and habits else item.days
    return item.entry.line, item.kind, int(f"{clock:%H%M}") if clock else -1, days


def test_generated_agendas_hold_what_org_shows(tmp_path):
    today = date.today()
    writers = [Writer(seed, oracle.is_reference()) for seed in range(8 * oracle.ROUNDS)]
    trees = [
        (
            {"a.org": f"<{today}>\n" + "".join(entry(writer, today) for _ in range(60))},
            " ".join(writer.some(SETTINGS, 2))
            + "(require org-habit)" * (number > len(writers) / 2),
            DAYS,
        )
        for number, writer in enumerate(writers)
    ]
    compared = 0
    for snapshot, agendas in oracle.ask(tmp_path, "agenda", trees):
        for offset, shown in zip(DAYS, agendas, strict=True):
            items = snapshot.agenda(today + timedelta(offset), today)
            ours = sorted(from_store(item, snapshot.settings.habits) for item in items)
            assert ours == sorted(from_org(*row) for row in shown), (
                snapshot.settings.directory,
                offset,
            )
            compared += len(ours)
    assert compared > 300


def test_items_carry_their_date_times_and_delay():
    text = """\
* TODO Late
SCHEDULED: <2027-03-01 Mon 10:00>
* TODO Soon
DEADLINE: <2027-03-08 Mon>
* Dentist <2027-02-05 Fri 14:00-14:45 +1m>
* TODO Run
SCHEDULED: <2027-03-05 Fri 7:00 .+2d/4d>
:PROPERTIES:
:STYLE: habit
:END:
* Diary <%%(diary-float t 5 1)>
"""
    friday = date(2027, 3, 5)
    items = oracle.holding({"a.org": text}).snapshot().agenda(friday, friday)
    assert [(item.entry.line, *item[1:]) for item in items] == [
        (6, "scheduled", friday, time(7), None, 0, True),
        (5, "timestamp", date(2027, 2, 5), time(14), time(14, 45), 0, False),
        (1, "scheduled", date(2027, 3, 1), None, None, 4, False),
        (3, "deadline", date(2027, 3, 8), None, None, -3, False),
    ]
