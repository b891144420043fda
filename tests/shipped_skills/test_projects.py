"""A new project is proposed for captures that belong together and fit nowhere."""

import json

import pytest

from org_agent.features import review
from org_agent.gate import anchors
from org_agent.skills.chain import Chain
from org_agent.skills.signal import Signal
from support.agent import PROJECTS, read_tree, running
from support.models import thinking

KITCHEN = ["Order tiles for the kitchen", "Measure the kitchen window", "Paint the kitchen ceiling"]
MORE = "Ask Jo about the kitchen lamp"


def tasks(*titles):
    return "".join(f"* TODO {title}\n" for title in titles)


def capture(agent, title, **options):
    agent.write("inbox.org", agent.text("inbox.org") + tasks(title))
    entry = agent.kernel.snapshot().documents["inbox.org"].entries[-1]
    signal = Signal("capture", agent.kernel.clock(), entry, {"type": "entry"}, to="projects")
    chain = agent.kernel.send(signal, Chain(**options))
    assert chain.wait(120) and not chain.failures


def sweep(agent):
    assert not agent.send("sweep", name="inbox").failures


def projects(agent):
    return [each for each in agent.proposals() if each["skill"] == "projects"]


def outline(proposal):
    """The new heading's title, and the titles that move under it."""
    edits = json.loads(proposal["plan"])["edits"]
    return [edits[0]["title"], *(e["target"]["olp"][-1] for e in edits if e["op"] == "refile")]


@pytest.fixture
def agent(tmp_path):
    files = {"inbox.org": tasks(*KITCHEN[:2], "Buy milk"), "projects.org": PROJECTS}
    with running(tmp_path / "org", files) as agent:
        yield agent


def test_a_further_capture_joins_the_amended_proposal_and_one_undo_restores_all(agent):
    agent.write("areas.org", "#+TODO: TODO PROJ | DONE\n* PROJ Car [%]\n** TODO Change the oil\n")
    capture(agent, "Buy stamps")
    assert not projects(agent)
    capture(agent, KITCHEN[2])
    (first,) = projects(agent)
    assert outline(first) == ["Kitchen", *KITCHEN]
    place = anchors.anchor(agent.entry("areas")).model_dump(exclude_defaults=True)
    amended = review.amend(agent.kernel, first, {"place": place, "title": "Redo it", "edit": 0})
    amended = review.amend(agent.kernel, amended, {"edit": 2})
    agent.kernel.editor.call("withdraw", {"id": first["id"]})
    agent.kernel.editor.call("propose", amended)
    capture(agent, f"{MORE} by 2099-03-06")
    sweep(agent)
    (joined,) = projects(agent)
    before = read_tree(agent.directory)
    assert review.accept(agent.kernel, joined)["status"] == "applied"
    assert " ".join(agent.text("areas.org").split()).endswith(
        f"* PROJ Redo it [%] ** TODO {KITCHEN[0]} ** TODO {KITCHEN[2]}"
        f" ** TODO {MORE} by 2099-03-06 DEADLINE: <2099-03-06 Fri>"
    )
    assert agent.kernel.editor.call("undo", {})["status"] == "undone"
    assert read_tree(agent.directory) == before


def test_it_always_asks_and_a_rejected_group_stays_away_with_one_more(agent):
    capture(agent, KITCHEN[2], approved=True)
    assert not projects(agent) and agent.text("projects.org") == PROJECTS
    sweep(agent)
    (proposal,) = projects(agent)
    agent.kernel.editor.call("reject", {"id": proposal["id"]})
    review.record_answer(agent.kernel, "rejected", proposal)
    capture(agent, MORE)
    sweep(agent)
    assert not projects(agent)


def test_the_rest_are_proposed_again_when_one_has_gone(agent):
    agent.write("inbox.org", tasks(*KITCHEN))
    capture(agent, MORE)
    (first,) = projects(agent)
    agent.write("inbox.org", tasks(*KITCHEN[1:], MORE))
    assert review.outdated(agent.kernel, first)
    fields = {key: first[key] for key in ("skill", "why", "memo")}
    assert not agent.send("outdated", "projects", **fields).failures
    assert outline(projects(agent)[-1]) == ["Kitchen", *KITCHEN[1:], MORE]


def test_private_captures_form_a_private_project_of_their_own(agent):
    secret = [f"{each} :private:" for each in ("Ring the oncologist", "Oncologist's bill")]
    agent.write("inbox.org", tasks(*KITCHEN, *secret, "Hide cash in the kitchen :private:"))
    capture(agent, "Questions for the oncologist :private:")
    sweep(agent)
    hidden, kitchen = projects(agent)
    assert outline(kitchen) == ["Kitchen", *KITCHEN] and not kitchen["private"]
    assert review.accept(agent.kernel, hidden)["status"] == "applied"
    assert agent.entry("Oncologist").private and len(agent.entry("Oncologist").children) == 3


@pytest.mark.parametrize(
    ("together", "titles"), [(True, [["Kitchen renovation", *KITCHEN]]), (False, [])]
)
def test_a_model_is_asked_once_to_name_captures_that_come_at_once(
    tmp_path, monkeypatch, together, titles
):
    files = {"inbox.org": tasks(*KITCHEN, "Kitchen canary :private:"), "projects.org": PROJECTS}
    reply = {"together": together, "title": "Kitchen renovation"}
    with thinking(tmp_path, monkeypatch, files, reply, provider="hosted") as (agent, server):
        chain, now = Chain(), agent.kernel.clock()
        for entry in map(agent.entry, KITCHEN):
            agent.kernel.send(
                Signal("capture", now, entry, {"type": "entry"}, to="projects"), chain
            )
        assert chain.wait(120)
        sweep(agent)
        assert list(map(outline, projects(agent))) == titles
    assert len(server.requests) == 1 and "canary" not in server.raw
