"""What a model is shown of the places for a capture, and how it looks beyond them."""

import re
from contextlib import contextmanager

import pytest

from org_agent.store.settings import RefileRule
from support.models import data, ref, thinking
from support.servers import Calls, Fail

SHELVES = "".join(
    f"* Shelf {n}\n** TODO Pick a box {n}\n** TODO Chase the font{' again' * (n % 5)}\n"
    for n in range(40)
)
HOMES = "* Bathroom\n** TODO Mend the leaking tap\n* Website\n** TODO Try the theme colours\n"
NOTE = "chase the plumber and pick a font"
UNSURE = {"why": "A guess", "place": "e2", "look_further": True}


@pytest.fixture
def capture(tmp_path, monkeypatch):
    """File the note with a model that follows the script. Yields the plan and the requests."""

    @contextmanager
    def run(*script, tree=HOMES + SHELVES, note=NOTE, window=32_000, env=(), **options):
        files = {"projects.org": tree, "inbox.org": f"* TODO {note}\n* TODO Another\n"}
        env = {"ORG_AGENT_LOCAL_CONTEXT": str(window), **dict(env)}
        with thinking(tmp_path, monkeypatch, files, *script, env=env, **options) as (agent, server):
            chain = agent.send("capture", note.removesuffix(" :private:"), type="entry")
            assert not chain.failures
            (outcome,) = chain.outcomes
            assert outcome.status == "waiting"
            yield outcome.decision, server.requests

    return run


def answer(*filed):
    """A reply that files each note: a field of the answer, and the title of an entry for it."""
    return lambda sent: Calls(
        ("answer", {"filed": [{"why": "Found", key: ref(sent, title)} for key, title in filed]})
    )


def place(decision):
    return decision.plan.edits[0].to.olp


def guess(requests):
    return (re.search(r"e2: projects.org › ([^\"]+)", requests[0].prompt)[1],)


def test_a_place_comes_with_its_text_its_like_entries_and_its_latest(capture):
    tree = (
        "* Bike\n:LOGBOOK:\n- an old note\n:END:\nThe red one, for commuting.\n"
        "** TODO Bleed the brake\n** TODO Buy a bell\n[2031-02-01 Sat]\n"
        "** TODO Sand the brake pads\n** TODO Oil the chain\n[2030-01-01 Tue]\n"
        "** TODO Hide the brake cash :private:\n** TODO Wash\n"
    )
    with capture({"why": "So", "place": "e1"}, tree=tree, note="Order brake pads") as (plan, sent):
        assert len(sent) == 1 and not sent[0].tools and not plan.author.private
    assert data(sent[0])["places"][0] == {
        "place": "e1: projects.org › Bike",
        "about": "The red one, for commuting.",
        "entries": 5,
        "alike": ["Sand the brake pads", "Bleed the brake"],
        "latest": ["2031-02-01 Buy a bell", "2030-01-01 Oil the chain"],
    }


@pytest.mark.parametrize("window", [4_096, 32_000])
def test_each_part_gets_a_place_that_the_tools_found(capture, window):
    parts = [
        {"words": "chase the plumber", "title": "Ring the plumber", "place": ""},
        {"words": "pick a font", "title": "Choose a font", "place": ""},
    ]
    script = (
        {"why": "Two", "place": "", "parts": parts},
        Calls(("search", {"text": "bathroom"}), ("search", {"text": "theme colours"})),
        answer(("place", "Bathroom"), ("beside", "Try the theme colours")),
    )
    with capture(*script, window=window) as (decision, sent):
        (new,) = [edit for edit in decision.plan.edits if edit.op == "insert"]
        assert (place(decision), new.target.olp) == (("Bathroom",), ("Website",))
    assert len(data(sent[0])["places"]) == 20 and "Bathroom" not in sent[0].prompt
    assert "enum" not in str(sent[1].json["tools"])


def test_a_model_that_never_stops_looking_is_stopped(capture):
    looks = [Calls(*[("read", {"targets": [{"file": "projects.org"}]})] * 8)] * 9
    with capture(UNSURE, *looks) as (decision, sent):
        assert place(decision) == guess(sent)
    assert len(sent) == 5 and "call answer now" in sent[-1].prompt
    assert ["error" in result for result in sent[2].results] == [False] * 6 + [True] * 2


@pytest.mark.parametrize(
    "script",
    [
        ["I would put it somewhere nice."],
        [Fail("overload")],
        [Calls(("propose", {"edits": []}), ("answer", "{")), Calls(("answer", {"filed": []}))],
        [Calls(("search", {"text": "Another"})), answer(("place", "Another"))],
    ],
)
def test_the_first_choice_stands_if_looking_comes_to_nothing(capture, script):
    with capture(UNSURE, *script) as (decision, sent):
        assert place(decision) == guess(sent) and decision.plan.why == "A guess"
    assert len(sent) == 1 + len(script)


def test_what_is_found_gives_way_to_the_nearest_refile_target(capture):
    script = UNSURE, Calls(("search", {"text": "tap"})), answer(("place", "Mend the leaking tap"))
    settings = {"refile_targets": (RefileRule(("projects.org",), "maxlevel", 1),)}
    with capture(*script, settings=settings) as (decision, _):
        assert place(decision) == ("Bathroom",)


def test_with_no_steps_it_never_looks(capture):
    with capture(UNSURE, env={"ORG_AGENT_INBOX__STEPS": "0"}) as (_, sent):
        assert len(sent) == 1


@pytest.mark.parametrize("private", [False, True])
def test_the_tools_show_private_entries_only_for_a_private_capture(capture, private):
    tree = SHELVES + "* Affair :private:\n** TODO Mend the leaking tap\n"
    script = UNSURE, Calls(("search", {"text": "leaking tap"})), "No idea."
    with capture(*script, tree=tree, note=NOTE + " :private:" * private) as (decision, sent):
        assert ("Affair" in sent[-1].prompt) == decision.author.private == private


def test_a_title_that_a_remote_run_sees_censored_is_not_rewritten(capture):
    tree = HOMES + "* Affair :private:\n:PROPERTIES:\n:ID: secret\n:END:\n"
    note, reply = "Mend the tap for [[id:secret][Jo]] 15min", {"why": "So", "place": "e1"}
    with capture(reply, tree=tree, note=note, provider="hosted") as (decision, _):
        assert "[private link]" not in decision.diff()
