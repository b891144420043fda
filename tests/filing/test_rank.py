"""Ranking places, by words alone unless a test says otherwise."""

import random
import threading
import time
from dataclasses import replace
from datetime import datetime, timedelta

import pytest

from org_agent.filing import Clues, Lesson, Ranker, Ranking
from org_agent.filing import reader as reader_module
from org_agent.search.meaning import Meaning
from org_agent.search.words import WordIndex
from org_agent.store import OrgSettings, Store

NOW = datetime(2027, 3, 5, 9)
PROJECTS = """\
#+TITLE: Projects
* Bike repair                                                          :bike:
** TODO Adjust the rear brakes                                     :workshop:
** TODO Patch the inner tube
* Garden
** TODO Plant tomatoes in the greenhouse
** TODO Order compost
** TODO Prune the apple tree
* Tax return
** TODO Collect receipts
** TODO Ask the accountant about the deadline                         :phone:
* Learn Spanish
"""


def make(files, model="none", models=None, **settings):
    store = Store(OrgSettings(directory="/org", home="/home", **settings))
    for name, text in files.items():
        store.put(name, text)
    meaning = Meaning(
        store, WordIndex(store), None, model, models=models, notify=print, progress=lambda *_: None
    )
    return store, Ranker(store, meaning)


def find(store, title):
    documents = store.snapshot().documents.values()
    return next(entry for it in documents for entry in it.entries if entry.title == title)


def titles(ranker, clues, **options):
    clues = Clues(clues, now=NOW) if isinstance(clues, str) else clues
    return [place.entry.title for place in ranker.rank(clues, **options).places]


def chance(ranker, text, title, lessons=()):
    places = ranker.rank(Clues(text, now=NOW), limit=50, lessons=lessons).places
    return next(place.score for place in places if place.entry.title == title)


def topics(seed, *, tidy, count=8, each=25):
    """Return a file of projects whose tasks use their own project's words if `tidy`."""
    rng = random.Random(seed)
    words = [["".join(rng.choices("bcdfgklmnprt", k=6)) for _ in range(12)] for _ in range(count)]
    lines = []
    for number in range(count):
        lines.append(f"* Project {number}")
        for _ in range(each):
            own = words[number] if tidy else rng.choice(words)
            lines.append(f"** TODO {' '.join(rng.sample(own, 4))}")
    return "\n".join(lines) + "\n", words


@pytest.mark.parametrize("learnt", [False, True])
def test_a_capture_goes_under_the_project_with_the_task_that_explains_it(learnt):
    _, ranker = make({"projects.org": PROJECTS})
    if learnt:
        ranker.wait()
    ranking = ranker.rank(Clues("Order brake pads by Friday"))
    first = ranking.places[0]
    assert (first.entry.title, first.neighbour.title) == ("Bike repair", "Adjust the rear brakes")
    scores = [place.score for place in ranking.places]
    assert scores == sorted(scores, reverse=True)
    assert 0 < sum(scores) <= 1.001
    assert not ranking.confident


def test_an_empty_project_is_a_place():
    _, ranker = make({"projects.org": PROJECTS})
    first = ranker.rank(Clues("Find a Spanish tutor")).places[0]
    assert (first.entry.title, first.neighbour) == ("Learn Spanish", None)


LISTS = """\
* Books to read
* Films to watch
Some that Ann liked:
- Stalker
* Gift ideas
* Shopping list
"""


@pytest.mark.parametrize("learnt", [False, True])
def test_a_list_is_a_place_before_it_has_children(learnt):
    _, ranker = make({"a.org": topics(2, tidy=True)[0], "p.org": PROJECTS, "lists.org": LISTS})
    if learnt:
        ranker.wait()
    for text, title in [
        ("Read Middlemarch", "Books to read"),
        ("Watch Dune", "Films to watch"),
        ("A scarf as a gift", "Gift ideas"),
        ("Buy milk and eggs", "Shopping list"),
    ]:
        assert title in titles(ranker, text)[:2]
    assert titles(ranker, "Buy compost for the tomatoes")[0] == "Garden"


def test_a_note_goes_where_notes_go_and_a_task_where_tasks_go():
    words = [f"{a}{b}x" for a in "bcdfgh" for b in "aeiou"]
    rng = random.Random(6)
    texts = [f"{' '.join(rng.sample(words, 6))}\nSome more on it.\n" for _ in range(100)]
    files = {
        "a.org": "* To work on\n" + "".join(f"** TODO {it}" for it in texts[:50]),
        "b.org": "* What I know\n" + "".join(f"** {it}" for it in texts[50:]),
        "inbox.org": "* TODO bax cex dix\n* bax cex dix\n",
    }
    store, ranker = make(files, notes_file="inbox.org")
    ranker.wait()
    captures = store.snapshot().documents["inbox.org"].entries
    firsts = [titles(ranker, Clues(it.title, entry=it))[0] for it in captures]
    assert firsts == ["To work on", "What I know"]


def test_routines_and_habits_are_no_places():
    routines = (
        "* Agent routines\n** Plan my day\n:PROPERTIES:\n:AGENT_SKILL: plan-day\n:END:\n"
        "** Weekly plan\n:PROPERTIES:\n:agent_skill: weekly-review\n:END:\n"
        "* Chores\n** Water the plants\nSCHEDULED: <2027-03-05 Fri .+3d>\n"
    )
    _, ranker = make({"p.org": PROJECTS + routines})
    offered = titles(ranker, "Plan my day with the agent routines", limit=50)
    assert "Chores" in offered
    assert not {"Agent routines", "Plan my day", "Weekly plan"} & set(offered)
    offered = titles(ranker, "Water the new plants")
    assert offered[0] == "Chores" and "Water the plants" not in offered


def test_a_file_of_plain_tasks_takes_captures_at_its_top():
    books = "* TODO Read Dune\n* TODO Read Emma\n* TODO Read Ulysses\n"
    _, ranker = make({"projects.org": PROJECTS, "books.org": books})
    first = ranker.rank(Clues("Read Middlemarch")).places[0].entry
    assert (first.file, first.line) == ("books.org", 0)


@pytest.mark.parametrize(
    ("text", "project"),
    [
        ("Fahrradschlauch kaufen", "Fahrrad"),
        ("会议室を予約する", "仕事"),
        ("Позвонить стоматологу", "Здоровье"),
        ("cafe receipts", "Dépenses"),
        ("كتـــاب", "Papers"),
        ("https://arxiv.org/abs/2401.00001", "Papers"),
    ],
)
def test_compounds_scripts_accents_and_hosts_are_clues(text, project):
    tree = (
        "* Fahrrad\n** TODO Kette ölen\n* 仕事\n** TODO 会议室の予約\n"
        "* Здоровье\n** TODO Запись: стоматолог\n* Dépenses\n** TODO Café\n"
        "* Papers\n** TODO https://arxiv.org/abs/1706.03762\n** TODO کتاب\n"
        "* Code\n** TODO https://github.com/a/b\n"
    )
    assert titles(make({"a.org": tree})[1], text)[0] == project


@pytest.mark.parametrize(
    "files", [{}, {"a.org": ""}, {"a.org": "* \n*** \n** x"}, {"p.org": PROJECTS}]
)
@pytest.mark.parametrize("text", ["", " \n", "?!", "\ud800\0", "[[" * 50_000, "word " * 200_000])
def test_any_text_can_be_ranked_in_any_tree(files, text):
    store, ranker = make(files)
    ranker.wait()
    lessons = [Lesson(text, it.root, True, NOW) for it in store.snapshot().documents.values()]
    ranking = ranker.rank(Clues(text), lessons=lessons)
    assert bool(ranking.places) == bool(files)
    assert all(0 <= place.score <= 1 for place in ranking.places)
    assert ranker.duplicates(Clues(text)) == ranker.tags(Clues(text)) == []


@pytest.mark.parametrize(
    "past",
    [
        "* DONE Old bike\n** DONE Order brake pads\n",
        "* Old bike :ARCHIVE:\n** TODO Order brake pads\n",
        "* 2020\n** 2020-05 May\n*** 2020-05-04 Monday\n**** TODO Order brake pads\n",
    ],
)
def test_finished_archived_and_past_places_are_poor(past):
    _, ranker = make({"projects.org": PROJECTS, "other.org": past})
    assert titles(ranker, "Order brake pads")[0] == "Bike repair"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("other.org", "* Eingang! [0/2]\n** TODO Order brake pads\n** TODO Order brake cable\n"),
        ("sub/Eingang.org", "* TODO Order brake pads\n* TODO Order brake cable\n"),
        ("other.org", "#+TITLE: Eingang\n* TODO Order brake pads\n* TODO Order brake cable\n"),
    ],
)
def test_an_inbox_is_what_the_caller_last_named_so(name, text):
    _, ranker = make({"projects.org": PROJECTS, name: text})

    def first_file(**options):
        return ranker.rank(Clues("Order brake pads"), **options).places[0].entry.file

    assert first_file() == name
    assert first_file(inboxes=["eingang"]) == first_file() == "projects.org"
    assert first_file(inboxes=["", "inbox"]) == name


def test_what_waits_in_an_inbox_teaches_nothing():
    text, words = topics(2, tidy=True)
    _, ranker = make({"a.org": text})
    clues = Clues(" ".join(words[5][:4]))
    ranker.wait()
    assert ranker.rank(clues).confident
    ranker.rank(clues, inboxes=[f"Project {number}" for number in range(8)])
    ranker.wait()
    assert not any(ranker._models.values())


def test_today_is_the_users_day_and_not_the_kernels(monkeypatch):
    days = "* 2027-03-05 Friday\n** Standup on tests\n"
    _, ranker = make({"projects.org": PROJECTS, "log.org": days})
    monkeypatch.setattr(OrgSettings, "now", lambda _: NOW)
    assert titles(ranker, Clues("Standup on parsing"))[0] == "2027-03-05 Friday"


def test_today_in_a_date_tree_is_no_poor_place():
    days = (
        "* 2027-03-04 Thursday\n** Standup on parsing\n* 2027-03-05 Friday\n** Standup on tests\n"
    )
    _, ranker = make({"projects.org": PROJECTS, "log.org": days})
    assert titles(ranker, "Standup on parsing")[0] == "2027-03-05 Friday"


def test_the_notes_file_is_an_inbox_but_its_projects_are_places():
    notes = "* TODO Order brake fluid\n* TODO Order brake pads\n* Bike\n** TODO Fix brakes\n"
    _, ranker = make({"notes.org": notes}, notes_file="notes.org")
    assert titles(ranker, "Order brake cable")[0] == "Bike"


def test_a_capture_is_not_its_own_place_neighbour_or_duplicate():
    store, ranker = make({"p.org": PROJECTS + "** TODO Buy a kayak\n*** Kayak paddles\n"})
    entry = find(store, "Buy a kayak")
    store.put("p.org", "\n\n" + store.snapshot().documents["p.org"].text)
    clues = Clues("Buy a kayak", entry=entry)
    places = ranker.rank(clues, limit=50).places
    named = {it.title for place in places for it in (place.entry, place.neighbour) if it}
    assert "Garden" in named
    assert not named & {"Buy a kayak", "Kayak paddles"}
    assert ranker.duplicates(clues) == []


def test_what_is_not_visible_is_no_place_neighbour_duplicate_or_source_of_tags():
    secret = "** TODO Order brake pads :hidden:gift:\n* Brakes :hidden:\n** TODO Bleed them\n"
    _, ranker = make({"p.org": PROJECTS + secret})
    clues = Clues("Order brake pads")

    def visible(entry):
        return "hidden" not in entry.all_tags

    assert ranker.duplicates(clues) and "gift" in dict(ranker.tags(clues))
    places = ranker.rank(clues, limit=50, visible=visible).places
    assert places[0].entry.title == "Bike repair"
    assert all(visible(it) for place in places for it in (place.entry, place.neighbour) if it)
    assert ranker.duplicates(clues, visible) == []
    assert "gift" not in dict(ranker.tags(clues, visible))


def test_encrypted_text_and_the_home_say_nothing():
    files = {
        "p.org": PROJECTS + "** Vault :crypt:\nzebra\n*** zebra\n",
        "home:memory/a.org": "* zebra\n",
    }
    places = make(files)[1].rank(Clues("zebra"), limit=50).places
    assert not {"Vault", "zebra"} & {place.entry.title for place in places}
    assert not any(place.neighbour for place in places)


def test_only_eligible_places_are_offered_and_few_are_asked_about():
    text, words = topics(1, tidy=True, count=40)
    _, ranker = make({"a.org": text})
    asked = []
    clues = Clues(" ".join(words[3][:4]))
    ranker.rank(clues, eligible=lambda entry: asked.append(entry) or True)
    assert len(asked) < 100
    assert titles(ranker, clues, eligible=lambda it: it.title == "Project 9") == ["Project 9"]
    assert ranker.rank(clues, eligible=lambda _: False) == Ranking((), False)
    assert len(titles(ranker, clues, limit=200)) == 200


def test_places_follow_the_settings():
    store, ranker = make({"projects.org": PROJECTS, "b.org": "* Other\n"})
    assert titles(ranker, "Order brake pads")[0] == "Bike repair"
    store.configure(OrgSettings(directory="/org", home="/home", agenda_files=("b.org",)))
    assert set(titles(ranker, "Order brake pads")) == {"b", "Other"}


def test_tags_origin_clock_and_links_each_settle_a_vague_capture():
    tree = PROJECTS.replace("* Tax return\n", "* Tax return\n:PROPERTIES:\n:ID: t1\n:END:\n")
    store, ranker = make({"p.org": tree})
    task = find(store, "Collect receipts")
    assert titles(ranker, "Follow up")[0] not in ("Bike repair", "Tax return")
    assert titles(ranker, Clues("Follow up", tags=("bike",)))[0] == "Bike repair"
    assert titles(ranker, Clues("Follow up", origin=task))[0] == "Tax return"
    assert titles(ranker, Clues("Follow up", clocked=task))[0] == "Tax return"
    assert titles(ranker, "Follow up [[id:t1][this]]")[0] == "Tax return"
    assert titles(ranker, Clues("Plant more tomatoes", clocked=task))[0] == "Garden"


def test_a_choice_a_rejection_and_an_undo_each_change_later_rankings():
    store, ranker = make({"p.org": PROJECTS})
    text, similar = "Order brake pads", "Order brake pads and cable"
    chose = Lesson(text, find(store, "Tax return"), True, NOW - timedelta(hours=2))
    undid = Lesson(text, chose.place, False, NOW - timedelta(hours=1))
    rejected = Lesson(text, find(store, "Bike repair"), False, NOW)
    store.put("p.org", PROJECTS.replace("* Tax return", "* New\n* Tax return [0/2]"))
    place = "Tax return [0/2]"
    assert titles(ranker, similar, lessons=[chose])[0] == place
    assert titles(ranker, text, lessons=[rejected])[0] != "Bike repair"
    assert chance(ranker, similar, "Bike repair", [rejected]) < chance(
        ranker, similar, "Bike repair"
    )
    assert chance(ranker, similar, place, [undid, chose]) < chance(ranker, similar, place)
    assert titles(ranker, "Patch the front tube", lessons=[chose, rejected])[0] == "Bike repair"


def test_where_captures_went_lately_counts_for_more_than_where_they_once_went():
    store, ranker = make({"p.org": PROJECTS})
    place = find(store, "Tax return")
    lately, once = (
        [Lesson(text, place, True, NOW - timedelta(days)) for text in ("Scan", "Sign", "Post")]
        for days in (0, 300)
    )
    chances = [chance(ranker, "Follow up", "Tax return", it) for it in (lately, once)]
    assert chances[0] > 1.5 * chances[1]


def test_one_recent_choice_draws_no_unrelated_capture_after_it():
    store, ranker = make({"p.org": PROJECTS})
    captures = ["Follow up", "Sow beans", "Find a Spanish tutor", "Oil the chain of the bike"]
    before = [titles(ranker, text)[0] for text in captures]
    alone = chance(ranker, "Follow up", "Tax return")
    chose = [Lesson("Scan the payslips", find(store, "Tax return"), True, NOW)]
    assert chance(ranker, "Follow up", "Tax return", chose) == alone
    filed = "** TODO Scan the payslips\n[2027-03-05 Fri]\n* Learn"
    store.put("p.org", PROJECTS.replace("* Learn", filed))
    after = [titles(ranker, text, lessons=chose)[0] for text in captures]
    assert after[2:] == before[2:] == ["Learn Spanish", "Bike repair"]
    undated = make({"p.org": PROJECTS.replace("* Learn", "** TODO Scan the payslips\n* Learn")})[1]
    for text in captures[:2]:
        assert chance(ranker, text, "Tax return", chose) < 1.3 * chance(undated, text, "Tax return")


def test_confidence_is_earned_on_a_tidy_tree_and_only_for_familiar_captures():
    text, words = topics(2, tidy=True)
    store, ranker = make({"a.org": text})
    clues = Clues(" ".join(words[5][:4]), now=NOW)
    assert not ranker.rank(clues).confident
    ranker.wait()
    ranking = ranker.rank(clues)
    place = find(store, "Project 5")
    assert ranking.confident and ranking.places[0].entry is place
    assert not ranker.rank(Clues(f"wholly other matters and {words[5][0]} besides")).confident
    assert not ranker.rank(clues, eligible=lambda entry: entry is not place).confident
    assert not ranker.rank(clues, lessons=[Lesson(clues.text, place, False, NOW)]).confident


def test_confidence_is_never_earned_on_a_tree_filed_at_random():
    text, words = topics(3, tidy=False)
    _, ranker = make({"a.org": text})
    ranker.wait()
    captures = [" ".join(own[start : start + 4]) for own in words for start in range(8)]
    assert not any(ranker.rank(Clues(capture)).confident for capture in captures)


def test_after_any_edits_the_ranking_is_that_of_a_fresh_start():
    rng = random.Random(4)
    text, words = topics(4, tidy=True, count=4, each=5)
    pool = [*text.splitlines(), "* DONE Over", "* Inbox", "*** Deep :crypt:", "#+TODO: A | TODO"]
    store, ranker = make({})
    files = {}
    for _ in range(60):
        name = rng.choice(["a.org", "b.org", "c/d.org"])
        lines = files.pop(name, "").splitlines()
        if rng.random() < 0.1:
            store.drop(name)
        else:
            at = rng.randint(0, len(lines))
            lines[at : at + rng.randint(0, 2)] = rng.sample(pool, 3)
            files[name] = "\n".join(lines) + "\n"
            store.put(name, files[name])
        clues = Clues(" ".join(rng.sample(rng.choice(words), 3)))
        kept, fresh = ranker.rank(clues).places, make(files)[1].rank(clues).places
        assert [(it.entry.file, it.entry.line, it.score) for it in kept] == [
            (it.entry.file, it.entry.line, it.score) for it in fresh
        ]
        assert all(it.entry.document is store.snapshot().documents[it.entry.file] for it in kept)


def test_before_a_large_tree_is_read_the_likeliest_files_answer(monkeypatch):
    monkeypatch.setattr(reader_module, "_BYTES_AT_ONCE", 100)
    files = {f"{number}.org": f"* Topic {number}\n" for number in range(50)}
    _, ranker = make({**files, "projects.org": PROJECTS})
    assert titles(ranker, "Order brake pads")[0] == "Bike repair"


@pytest.fixture
def files_read(monkeypatch):
    names, read = [], reader_module.read

    def counting(document, *rest):
        names.append(document.name)
        return read(document, *rest)

    monkeypatch.setattr(reader_module, "read", counting)
    return names


def test_one_reading_serves_the_places_duplicates_and_tags_of_a_capture(monkeypatch, files_read):
    monkeypatch.setattr(reader_module, "_BYTES_AT_ONCE", 100)
    files = {f"{number}.org": f"* Topic {number}\n" for number in range(50)}
    _, ranker = make({**files, "projects.org": PROJECTS})
    clues = Clues("Adjust the rear brakes")
    ranker.rank(clues)
    files_read.clear()
    assert ranker.duplicates(clues) and ranker.tags(clues)
    assert files_read == []


def test_the_same_settings_again_cost_no_reading(files_read):
    store, ranker = make({"a.org": PROJECTS, "b.org": "* Old\n"})
    ranker.wait()
    files_read.clear()
    store.configure(replace(store.settings))
    store.put("b.org", "* New\n")
    ranker.wait()
    assert files_read == ["b.org"]


def test_the_background_follows_the_settings(files_read):
    store, ranker = make({"a.org": PROJECTS})
    ranker.start()
    ranker.wait()
    time.sleep(0.1)
    files_read.clear()
    store.configure(replace(store.settings, agenda_files=()))
    for _ in range(2000):
        if files_read:
            break
        time.sleep(0.01)
    ranker.stop()
    assert files_read == ["a.org"]


def test_it_learns_in_the_background_while_the_tree_changes_and_stops():
    text, words = topics(5, tidy=True, count=4, each=15)
    store, ranker = make({"a.org": text})
    before = set(threading.enumerate())
    ranker.start()
    (thread,) = set(threading.enumerate()) - before
    clues = Clues(" ".join(words[1][:4]))
    for number in range(1500):
        store.put("b.org", f"* Edit {number}\n") if number < 5 else None
        if ranker.rank(clues).confident:
            break
        time.sleep(0.02)
    ranker.stop()
    assert ranker.rank(clues).confident
    assert not thread.is_alive()


@pytest.mark.parametrize(
    ("text", "duplicate"),
    [
        ("adjust rear brakes", "Adjust the rear brakes"),
        ("Prune the aple tree", "Prune the apple tree"),
        ("Collect receipts\nAll of them, for the whole year.", "Collect receipts"),
        ("Attention paper https://arxiv.org/abs/1706.03762", "https://arxiv.org/abs/1706.03762"),
        ("https://arxiv.org/abs/1706.03763", None),
        ("Read chapter 4 of the manual", None),
        ("Prune the roses", None),
    ],
)
def test_a_duplicate_says_the_same_and_not_just_something_similar(text, duplicate):
    more = "* TODO Read chapter 3 of the manual\n* https://arxiv.org/abs/1706.03762\n"
    found = make({"p.org": PROJECTS + more})[1].duplicates(Clues(text))
    assert [entry.title for entry, _ in found] == ([duplicate] if duplicate else [])


def test_tags_come_from_similar_entries_and_are_never_those_that_act():
    more = "** TODO Ring the accountant :ATTACH:Private:phone:\n"
    _, ranker = make({"p.org": PROJECTS + more}, private_tags=("private",))
    assert [tag for tag, _ in ranker.tags(Clues("Ring the accountant again"))] == ["phone"]
    assert ranker.tags(Clues("Ring the accountant again", tags=("phone",))) == []
    assert ranker.tags(Clues("Swim in the lake on Sunday")) == []
