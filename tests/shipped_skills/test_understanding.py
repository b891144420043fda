"""What one capture's proposal holds, with a model and without."""

import json
import re
from datetime import datetime

import pytest

from org_agent.skills.chain import Chain
from org_agent.skills.signal import Signal
from support.agent import PROJECTS, command, read_tree, running, write_tree
from support.servers import ModelServer

WEDNESDAY = datetime(2031, 3, 5, 9)
CALLS = (
    "* People\n** TODO Call Ann about the rent :phone:\n"
    "** TODO Call Bob about the rent rise :phone:\n"
    "** TODO Call Eve about the keys :phone:\n** TODO Post the letter to Di :errand:\n"
)


@pytest.fixture
def agent(tmp_path):
    files = {"inbox.org": "", "projects.org": PROJECTS + CALLS}
    with running(tmp_path / "org", files, clock=lambda: WEDNESDAY) as agent:
        yield agent


def propose(agent, text, approved=False, **fields):
    """The one decision that a capture of this Org text leads to."""
    agent.write("inbox.org", text)
    agent.kernel.services.words.update()
    entry = agent.kernel.snapshot().documents["inbox.org"].entries[-1]
    signal = Signal("capture", agent.kernel.clock(), entry, {"type": "entry", **fields})
    chain = agent.kernel.send(signal, Chain(approved=approved))
    assert chain.wait(120)
    assert not chain.failures
    (outcome,) = chain.outcomes
    assert outcome.status == ("applied" if approved else "waiting"), outcome.reasons
    return outcome.decision


def edits(decision, op):
    return [edit for edit in decision.plan.edits if edit.op == op]


def test_a_tag_needs_neighbours_that_carry_it(agent):
    (tagged,) = edits(propose(agent, "* TODO Call Eve about the rent\n"), "set_tags")
    assert tagged.add == ("phone",)
    assert not edits(propose(agent, "* TODO Post the parcel\n"), "set_tags")
    agent.write("projects.org", CALLS.replace("* People", "* People :phone:"))
    assert not edits(propose(agent, "* TODO Call Eve about the rent\n"), "set_tags")


def test_an_open_duplicate_is_pointed_out(agent):
    why = propose(agent, "* TODO Replace the brake cable\n").plan.why
    assert "already: “Replace the brake cable” in projects.org › Bike repair" in why
    agent.write("projects.org", PROJECTS.replace("TODO Replace", "DONE Replace"))
    assert "already" not in propose(agent, "* TODO Replace the brake cable\n").plan.why


def test_a_related_note_is_linked_and_gets_no_id(agent):
    notes = "* Brake bleeding\nOpen the nipple, then pump.\n* Brake history\nIt began in 1902.\n"
    agent.write("notes.org", notes)
    agent.write(
        "projects.org", PROJECTS.replace("* Garden", "** TODO Buy a bleeding kit\n* Garden")
    )
    propose(agent, "* TODO Buy fluid and cable for the brake bleeding\n", approved=True)
    assert "See [[file:notes.org::*Brake bleeding][Brake bleeding]]\n" in agent.text("projects.org")
    assert "history" not in agent.text("projects.org")
    assert agent.text("notes.org") == notes


def test_dates_come_from_the_users_own_words(agent):
    cases = {
        "\nby Friday\n": ["2031-03-07"],
        " tomorrow\n:PROPERTIES:\n:CREATED: [2031-04-01 Tue 8:30]\n:END:\n": ["2031-04-02"],
        " tomorrow\n[2031-04-01 Tue]\n": ["2031-04-02"],
        " tomorrow\nAs promised on [2020-01-01 Wed].\n": ["2031-03-06"],
        " tomorrow\nSCHEDULED: <2031-05-01 Thu>\n": [],
        " tomorrow\n<2031-05-01 Thu>\n": [],
        "\nFrom: shop\nReply by Friday\n": [],
        "\nfront\n\nThe sale ends by Friday\n": [],
    }
    for rest, dates in cases.items():
        decision = propose(agent, "* TODO Order brake pads" + rest)
        assert [edit.date for edit in decision.plan.edits[1:]] == dates, rest


def test_a_date_that_rests_on_a_guess_says_so(agent):
    assert "from today" in propose(agent, "* TODO Order pads tomorrow\n", late=True).plan.why
    assert (
        "from today" not in propose(agent, "* TODO Order pads by 2031-04-05\n", late=True).plan.why
    )


def test_private_neighbours_leave_a_capture_as_it_was(agent):
    secret = "** TODO Order brake pads for the getaway :private:\n* Garden"
    agent.write(
        "projects.org", PROJECTS.replace("* Garden", secret) + "* Health :private:\n** Sleep\n"
    )
    decision = propose(agent, "* TODO Order a brake lever\n")
    assert "getaway" not in decision.plan.why
    assert "Bike repair" in decision.summary[0]
    assert not decision.author.private


def with_model(tmp_path, monkeypatch, reply):
    """Capture two errands in one, with a model that gives this reply."""
    text = "* TODO need brake cable by friday and also sow more beans tomorrow :home:\n"
    with ModelServer(default=json.dumps(reply)) as server:
        for name, value in server.env().items():
            monkeypatch.setenv(name, value)
        files = {"projects.org": "* Bike repair\n** TODO Replace the brake cable\n"}
        with running(tmp_path / "org", files, clock=lambda: WEDNESDAY) as agent:
            propose(agent, text, approved=True)
            assert len(server.requests) == 1
            return " ".join(agent.text("projects.org").split())


def test_a_model_may_retitle_and_the_words_are_kept(tmp_path, monkeypatch):
    reply = {
        "why": "Bike",
        "place": "e1",
        "title": "Get a brake cable",
        "kind": "task",
        "parts": [],
    }
    text = with_model(tmp_path, monkeypatch, reply)
    assert "** TODO Get a brake cable :home:" in text
    assert "Captured as: need brake cable by friday and also sow more beans tomorrow" in text


def test_a_model_may_split_and_each_part_has_its_own_date(tmp_path, monkeypatch):
    parts = [
        {"words": "need brake cable by friday", "title": "Get a brake cable", "place": "e1"},
        {"words": "sow more beans tomorrow", "title": "Sow more beans", "place": "e1"},
    ]
    text = with_model(tmp_path, monkeypatch, {"why": "Two", "place": "e1", "parts": parts})
    assert "Get a brake cable :home: DEADLINE: <2031-03-07 Fri> Captured as: need" in text
    assert "** TODO Sow more beans :home: SCHEDULED: <2031-03-06 Thu> Captured as: sow" in text


SHELVES = "".join(
    f"* Shelf {n}\n** TODO Pick a box {n}\n** TODO Chase the font{' again' * (n % 5)}\n"
    for n in range(40)
)


@pytest.mark.parametrize(("window", "counts"), [(32_000, [20]), (1_400, range(1, 15))])
def test_a_model_is_shown_as_many_places_as_fit(tmp_path, monkeypatch, window, counts):
    with ModelServer(lambda sent: {"why": "So", "place": f"e{min(counts)}"}) as server:
        for name, value in (server.env() | {"ORG_AGENT_LOCAL_CONTEXT": str(window)}).items():
            monkeypatch.setenv(name, value)
        with running(tmp_path / "org", {"projects.org": SHELVES}) as agent:
            (refile,) = edits(propose(agent, "* TODO Pick a box\n"), "refile")
            (waiting,) = agent.proposals()
    shown = re.findall(r"e\d+: projects.org › (Shelf \d+)", server.requests[0].prompt)
    assert len(shown) in counts and refile.to.olp == (shown[min(counts) - 1],)
    assert len(waiting["options"]) == 5 and refile.to.olp[0] in str(waiting["options"])


def test_a_split_that_does_not_quote_the_note_is_ignored(tmp_path, monkeypatch):
    parts = [
        {"words": "need brake cable", "title": "Get a brake cable", "place": "e1"},
        {"words": "wire the money", "title": "Wire the money", "place": "e1"},
    ]
    text = with_model(tmp_path, monkeypatch, {"why": "Two", "place": "e1", "parts": parts})
    assert "money" not in text
    assert "** TODO need brake cable by friday and also" in text


def test_a_model_may_tell_a_note_from_a_task(tmp_path, monkeypatch):
    replies = [json.dumps({"why": "So", "place": "e1", "kind": kind}) for kind in ("task", "note")]
    with ModelServer(*replies) as server:
        for name, value in server.env().items():
            monkeypatch.setenv(name, value)
        with running(tmp_path / "org", {"projects.org": PROJECTS}) as agent:
            assert edits(propose(agent, "* Order brake pads\n"), "set_todo")[0].todo == "TODO"
            assert edits(propose(agent, "* TODO Brakes take DOT 4\n"), "set_todo")[0].todo is None


def test_a_capture_with_every_hint_is_one_plan_to_undo(tmp_path):
    tree = write_tree(tmp_path / "org", {"projects.org": PROJECTS + CALLS})
    before = read_tree(tree)
    done = command("capture", "--dir", tree, "--yes", "TODO Call Eve about the rent by Friday")
    assert done.returncode == 0, done.stderr
    assert "DEADLINE" in (tree / "projects.org").read_text()
    for _ in range(2):
        assert command("undo", "--dir", tree).returncode == 0
    assert read_tree(tree) == before
