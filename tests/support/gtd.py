"""A made-up GTD tree that has been lived in: habits, clocks, and years of overdue tasks."""

import random
from datetime import datetime, timedelta

NOW = datetime(2031, 3, 5, 8, 0)  # A Wednesday.
KEYWORDS = "#+TODO: TODO NEXT WAITING | DONE CANCELLED\n"

_VERBS = ("Sort", "Renew", "Cancel", "Scan", "Sell", "Back up", "Repair", "Return", "Insure")
_THINGS = ("photos", "lease", "printer", "receipts", "tent", "laptop", "piano", "bike", "atlas")
_WHOSE = ("old", "spare", "borrowed", "broken", "second")


def day(days, rest="", marks="<>"):
    return f"{marks[0]}{NOW + timedelta(days):%Y-%m-%d %a}{rest and ' ' + rest}{marks[1]}"


def logged(days, time="10:00"):
    return day(days, time, "[]")


def clock(days, start, minutes):
    end = datetime.strptime(start, "%H:%M") + timedelta(minutes=minutes)
    spent = f"{minutes // 60}:{minutes % 60:02}"
    return f"CLOCK: {logged(days, start)}--{logged(days, f'{end:%H:%M}')} =>  {spent}\n"


def state(new, days):
    return f'- State "{new}"       from "TODO"       {logged(days)}\n'


def entry(heading, planning="", log="", body="", **properties):
    drawer = "".join(f":{key}: {value}\n" for key, value in properties.items())
    parts = (
        f"{heading}\n",
        planning and f"{planning}\n",
        drawer and f":PROPERTIES:\n{drawer}:END:\n",
        log and f":LOGBOOK:\n{log}:END:\n",
        body and f"{body}\n",
    )
    return "".join(parts)


def _work():
    moved = "".join(f'- Rescheduled from "{logged(-n)}" on {logged(-n)}\n' for n in (3, 9, 17, 30))
    draft = clock(-1, "09:30", 110) + clock(-2, "13:00", 150) + clock(-6, "10:00", 60)
    return [
        entry("* TODO Grant application", f"DEADLINE: {day(9)}"),
        entry("** DONE Collect the figures", f"CLOSED: {logged(-5)}", clock(-5, "08:30", 90)),
        entry(
            "** NEXT [#A] Write the draft :@office:", f"DEADLINE: {day(2)}", draft, Effort="9:00"
        ),
        entry("** WAITING Letter of support from Dr Okafor", log=state("WAITING", -26)),
        entry("* TODO Hire a technician"),
        entry("** DONE Write the advert", f"CLOSED: {logged(-40)}"),
        entry("** DONE Shortlist", f"CLOSED: {logged(-2)}", clock(-2, "09:00", 75)),
        entry("* Admin"),
        entry("** TODO Submit travel expenses", f"DEADLINE: {day(0)}", Effort="0:20"),
        entry("** TODO Review the safety manual", f"SCHEDULED: {day(0)}", moved, Effort="2h"),
        entry("** TODO Update the team page", f"SCHEDULED: {day(-4)}"),
        entry("** TODO Order reagents", f"DEADLINE: {day(-3)}"),
        entry("** CANCELLED Book the seminar room", f"CLOSED: {logged(-1)}"),
        entry("** NEXT Ask IT about the backup :@office:", CREATED=logged(-50)),
        entry("** TODO Renew the car insurance"),
        entry("* DONE Move the lab", f"CLOSED: {logged(-500)}"),
        entry("** DONE Pack the microscopes"),
        entry("** DONE Label the boxes"),
        entry("* Calendar"),
        entry("** Standup", body=day(-30, "09:30-09:45 +1d")),
        entry("** Budget meeting", body=day(0, "11:00-12:30")),
        entry("** Lunch with Priya", body=day(0, "12:30-13:30")),
        entry("** Conference call with Oslo", body=day(1, "09:00-16:30")),
        entry("** Ann's birthday", body=day(0)),
    ]


def _home(chance):
    runs = "".join(state("DONE", -n) + clock(-n, "07:00", 35) for n in range(2, 700, 2))
    chores = [
        f"{verb} the {whose} {thing}" for verb in _VERBS for whose in _WHOSE for thing in _THINGS
    ]
    overdue = [
        entry(f"** TODO {title}", f"SCHEDULED: {day(-chance.randrange(35, 1500))}")
        for title in chance.sample(chores, 150)
    ]
    return [
        entry("* Habits"),
        entry("** TODO Run", f"SCHEDULED: {day(0, '.+2d/4d')}", runs, STYLE="habit"),
        entry("** TODO Practise Spanish", f"SCHEDULED: {day(-3, '.+1d')}", STYLE="habit"),
        entry("** TODO Pay the rent", f"DEADLINE: {day(12, '+1m')}"),
        entry("* Health :private:"),
        entry("** Physiotherapy", body=day(0, "15:00-16:00")),
        entry("** DONE Collect the prescription", f"CLOSED: {logged(-1)}"),
        entry("* Car"),
        entry("** TODO Renew car insurance", body="See [[file:policies.org][the policies]]."),
        entry("** TODO [#A] Book the inspection :@phone:", CREATED=logged(-200)),
        entry("** WAITING Refund from the garage", log=state("WAITING", -120)),
        entry("* Boiler", body="Serviced in May.\n:PROPERTIES:\n:ID: boiler\n:END:"),
        entry("* Chores", body="The [[id:boiler][boiler]] comes first."),
        *overdue,
    ]


def _journal():
    texts = {
        -2: "**** Lab meeting\nWe agreed to switch to the new buffer. I promised to send Priya"
        " the protocol by Friday.\nAction: book the centrifuge\n",
        -1: "**** Evening\nA long day. I need to call Mum tomorrow. I should be in bed.\n",
    }
    text, seen = "", set()
    for days in range(-900, 0):
        then = NOW + timedelta(days)
        for heading in (f"* {then:%Y}", f"** {then:%Y-%m %B}", f"*** {then:%Y-%m-%d %A}"):
            text += "" if heading in seen else f"{heading}\n"
            seen.add(heading)
        old = f"**** Notes\nI need to read paper {-days}.\n" if days < -8 else ""
        text += texts.get(days, old)
    return text


def tree():
    routine = entry(
        "* TODO Plan my day", f"SCHEDULED: {day(0, '08:00 +1d')}", AGENT_SKILL="plan-day"
    )
    return {
        "work.org": KEYWORDS + "".join(_work()),
        "home.org": KEYWORDS + "".join(_home(random.Random(1))),
        "someday.org": KEYWORDS + "* TODO [#A] Learn the oboe\n* TODO Sail\n** DONE Buy a map\n",
        "papers/policies.org": "#+TITLE: Policies\n",
        "journal.org": _journal(),
        "routines.org": routine,
        "inbox.org": "",
    }
