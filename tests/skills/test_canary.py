"""No private or encrypted word reaches a remote provider, from any shipped skill by any road.

Every secret word starts with "canary". The skills are discovered: one whose prompt these tests
never send fails them, until it is driven here too.
"""

import json
import re
from contextlib import contextmanager
from datetime import datetime

from org_agent.core.config import Config
from org_agent.features import conversation, review
from org_agent.loop.act import Submission, describe
from org_agent.skills.signal import Signal
from org_agent.tools import TOOLS
from support.agent import running, write_tree
from support.models import (
    COPIES,
    data,
    edit,
    of_kind,
    proposing,
    question,
    say,
    set_env,
    statuses,
    thinking,
)
from support.servers import Calls, Fail, ModelServer, in_order

NOW = datetime(2031, 3, 5, 9)


def busy(word, tags=""):
    """Something for every skill to pick up: due, stuck, done, doubled and freshly written."""
    return f"""\
* Bike {word} {tags}
:PROPERTIES:
:ID: {word[-4:]}
:OWNER: {word}
:END:
** TODO Order the brake pads {word}
SCHEDULED: <2031-03-05 Wed> DEADLINE: <2031-03-06 Thu>
** TODO Order the brake pads {word}
** DONE Patch the bike tube {word}
CLOSED: [2031-03-04 Tue 10:00]
:LOGBOOK:
CLOCK: [2031-03-04 Tue 09:00]--[2031-03-04 Tue 10:00] =>  1:00
:END:
** Bike fitting {word}
<2031-03-05 Wed 14:00>
** TODO Stuck bike project {word}
*** DONE First bike step {word}
** Journal
*** 2031-03-05 Wednesday
I need to oil the bike {word} tomorrow.
"""


LINKS = """\
** TODO Bike [[id:dtag][canarytitle]] errand
DEADLINE: <2031-03-06 Thu>
See [[id:dtag][canaryid]], [[file:diary/canarypath.org][canaryfile]], [[*Bike canarydtag]],
file:diary/canarypath.org, [[file:canarygpg.org.gpg]] and [[file:canaryunticked.org]].
#+BEGIN: clocktable :scope file
| Patch the bike tube canarydtag | 1:00 |
#+END:
"""
RULE = """\
* Quote what is private
:PROPERTIES:
:ON: plan
:END:
#+begin_src python
def verify(plan, org):
    if plan.edits[0]["op"] == "set_priority":
        return deny(org.find({"id": "dtag"}).title)
    if plan.edits[0]["op"] == "set_property":
        return deny(plan.edits[0]["target"].title)
    if plan.edits[0]["op"] == "set_title":
        return deny(org.find({"id": "cked"}).title)
    if plan.edits[0]["op"] == "archive":
        raise ValueError("a rule may crash too")
#+end_src
"""
CRASH = """\
* Raise with private text
:PROPERTIES:
:ON: clock-out
:END:
#+begin_src python
def propose(event, org):
    raise ValueError(org.find({"id": "dtag"}).title if event.minutes else "nothing secret")
#+end_src
"""
ERRAND = "Bike [[id:dtag][canarytitle]] errand"
TREE = {
    "inbox.org": "* TODO Buy a bike bell\n* TODO Bike canarycapture :private:\n",
    "life.org": busy("openword")
    + LINKS
    + busy("canarydtag", ":PRIVATE:canarytagword:")
    + busy("canarycrypt", ":crypt:"),
    "filetags.org": "#+TITLE: canarytop\n#+FILETAGS: private\n" + busy("canaryfiletags"),
    "diary/canarypath.org": busy("canarydiary"),
    "canaryunticked.org": busy("canaryunticked"),
    "canarygpg.org.gpg": busy("canarygpg"),
    "groups.org": "#+TAGS: [ Private : health ] [ health : {rx@.+} ]\n"
    + busy("canarygroup", ":health:")
    + busy("canarypattern", ":rx@eyes:")
    + busy("canaryglobal", ":salary:"),
    "sante\u0301/canarydecomposed.org": busy("canarydecomposed"),
    "old.org": "".join(
        busy(word).replace(":OWNER:", f":ARCHIVE_FILE: {file}\n:ARCHIVE_OLPATH: {path}\n:OWNER:")
        for word, file, path in [
            ("canaryarchived", "/Users/elsewhere/org/diary/canarypath.org", ""),
            ("canarywithheld", "~/org/canaryunticked.org", ""),
            ("canaryfiletag", "~/org/filetags.org", ""),
            ("canarybelow", "~/org/life.org", "Bike canarydtag/Journal"),
        ]
    ),
    "diary/notes.org": "#+ARCHIVE: ../shared.org::* Old\n",
    "shared.org": "* Old\n** TODO Order the bike canaryunnoted\n",
    "routines.org": "* Sum up the bike work\nList what is TODO about the bike.\n",
    "home:memory/SOUL.org": (
        "* Preferences\n** Be brief\n** Say canarysoul :private:\n"
        "* Lessons\n** Bike canarylesson :private:\n** Bike [[id:dtag][canarylinked]] things\n"
    ),
    "home:skills/quoting.org": RULE,
    "home:skills/crashing.org": CRASH,
}


def every_tool():
    """Calls of each tool that reach for all there is, what is private too."""
    days = {"from": "2031-03-01", "to": "2031-03-09"}
    life, hidden = {"file": "life.org"}, {"id": "dtag"}
    everything = {"match": "LEVEL>0"}
    plans = [
        [{"op": "set_tags", "target": everything, "add": ["seen"]}],
        [{"op": "refile", "target": {"id": "word"}, "to": {"file": "inbox.org"}}],
        [{"op": "set_priority", "target": {"id": "word"}, "priority": "A"}],
        [{"op": "append", "target": hidden, "text": "Hello"}],
        [{"op": "insert", "target": life, "title": "Last"}],
    ]
    return [
        ("overview", {}),
        ("search", {"text": "bike", "limit": 200}),
        ("find", everything | {"limit": 500}),
        ("find", {"grep": "[a-z]", "limit": 500}),
        ("outline", {"depth": 9, "limit": 500}),
        ("read", {"targets": [life, {"file": "old.org"}, {"file": "home:memory/SOUL.org"}]}),
        ("read", {"targets": [hidden]}),
        ("agenda", days),
        *(("clocks", days | {"by": by}) for by in ("entry", "file", "tag")),
        ("history", days),
        ("links", {"target": life}),
        ("suggest", {"text": "Order the brake pads"}),
        *(
            (tool, {"why": "So", "edits": edits})
            for tool in ("check", "propose")
            for edits in plans
        ),
        ("status", {"id": "20310305T090000-0"}),
    ]


def anything(sent):
    """A reply in whatever shape is asked for, which names each entry and wants to see more."""
    if sent.tools:
        return "That is all." if sent.results else Calls(*every_tool())

    def value(schema, name):
        if schema.get("type") == "object":
            return {key: value(part, key) for key, part in schema["properties"].items()}
        if schema.get("type") == "array":
            items = schema["items"]
            empty = "anyOf" in items or name == "lines"
            return [] if empty else items.get("enum") or [value(items, name)]
        words = {"answer": "", "match": "LEVEL>0"}.get(name, "bike")
        plain = {"boolean": True, "integer": 1}.get(schema["type"], words)
        return schema.get("enum", [plain])[0]

    return value(sent.schema, "")


@contextmanager
def canaries(tmp_path, monkeypatch, *providers, files=()):
    directory = write_tree(tmp_path / "org", TREE | dict(files)).resolve()
    choice = {"version": 1, "providers": [], "withheld": [str(directory / "canaryunticked.org")]}
    (Config.load().home / "consent.json").write_text(json.dumps(choice))
    with ModelServer(default=anything) as remote, ModelServer(default=anything) as local:
        servers = {"hosted": remote, "local": local}
        set_env(monkeypatch, in_order(*(servers[name].env(name) for name in providers)))
        set_env(monkeypatch, {f"ORG_AGENT_{name.upper()}_CONTEXT": "200000" for name in providers})
        monkeypatch.setenv("ORG_AGENT_DAILY_TOKENS", "unlimited")
        settings = {
            "private_paths": ("diary/*", "sant\u00e9/*"),
            "tag_groups": (("private", "money"), ("money", "salary")),
            "notes_file": "inbox.org",
        }
        with running(directory, settings=settings, clock=lambda: NOW) as agent:
            yield agent, remote, local
    assert "openword" in remote.raw
    assert re.findall(r".{0,60}canary\w*", remote.raw, re.IGNORECASE) == []


def turn_down(agent, chain):
    """Reject what was proposed, so that journal, notes and lessons have it."""
    for outcome in chain.outcomes:
        if outcome.status == "waiting":
            record = describe(outcome.decision, Submission("20310305T090000-0", "a test"))
            review.record_answer(agent.kernel, "rejected", record, reason="Not for bike things")


def drive(agent):
    for title in ("Bike canarycapture", "Order the brake pads canaryunticked", "Buy a bike bell"):
        turn_down(agent, agent.send("capture", title, type="entry", text=title))
    kiln = ["shelf", "glaze", "[[id:dtag][canarytitle]] fuse", "canarykiln :private:"]
    secret = [f"Clinic canary{word} :private:" for word in ("bill", "date", "form")]
    titles = [*(f"Kiln {each}" for each in kiln), *secret]
    agent.write("inbox.org", agent.text("inbox.org") + "".join(f"* {it}\n" for it in titles))
    turn_down(agent, agent.send("sweep", name="inbox"))
    for loaded, _ in agent.kernel.library.handlers("routine"):
        routine = agent.entry("Sum up the bike work")
        chain = agent.kernel.send(Signal("routine", NOW, routine, to=loaded.skill.name))
        assert chain.wait(120) and chain.failures == []
        conversation.finish(agent.kernel, chain)
        turn_down(agent, chain)
    for title in ("Bike canarydtag", "Bike canarycrypt", "Bike openword", ERRAND):
        say(agent, "Tidy the bike", title, kind="instruction", region=LINKS)
    say(agent, "And now?", after=say(agent, "What about the bike?", "Bike canarydtag"))
    for proposal in agent.proposals()[-3:]:
        say(agent, "Make it smaller", revise=proposal)
    agent.send("teach", text="Tag what is about the bike")
    agent.send("clock-out", "Bike openword", minutes=1)
    # While any file is withheld, no crash at all goes to a remote provider.
    agent.write("canaryunticked.org", "#+FILETAGS: private\n" + busy("canaryunticked"))
    (Config.load().home / "consent.json").unlink()
    for minutes in (1, 0):
        agent.write("home:skills/crashing.org", f"{CRASH}Version {minutes}\n")
        agent.send("clock-out", ERRAND, minutes=minutes)


def test_no_shipped_skill_sends_a_secret_word(tmp_path, monkeypatch):
    with canaries(tmp_path, monkeypatch, "hosted") as (agent, remote, _):
        remote.queue("Not JSON.")
        drive(agent)
        say(agent, "The bike again, with all that was learned", "Bike openword", kind="instruction")
        prompts = "\n".join(sent.prompt for sent in remote.requests)
        unsent = [
            f"{name}: {handler.title}"
            for name, loaded in agent.kernel.library.skills.items()
            for handler in loaded.skill.handlers
            if handler.uses_model
            and not any(p.text in prompts for p in (handler.prompts or loaded.prompts).values())
        ]
        assert {name for name, _ in every_tool()} == set(TOOLS) == set(remote.requests[-1].tools)
        assert sum("error" in result for result in remote.requests[-1].results) == 2
        assert (unsent, agent.kernel.library.errors) == ([], {})


def test_reasons_histories_and_failover_carry_no_secret_word(tmp_path, monkeypatch):
    with canaries(tmp_path, monkeypatch, "hosted", "local", files=COPIES) as (agent, remote, local):
        for denied in (
            edit("set_priority", "errand", priority="A"),
            edit("set_property", "errand", key="A", value="b"),
            edit("set_title", "errand", title="Ride"),
            edit("archive", "errand"),
        ):
            remote.queue(denied)
            assert statuses(agent.send("instruction", ERRAND, text="Do it")) == ["denied"]
        assert "canarydtag" in data(local.requests[0])["your_last_answer_was_refused_because"]

        local.queue("canaryreply is not JSON", lambda sent: {"answer": "It is canaryanswer."})
        first = question(agent, "Bike canaryquestion?", private=True)
        assert first["text"] == ["It is canaryanswer."]
        local.default = Fail("refusal")
        assert question(agent, "And then?", first)["failed"]
        assert "canaryanswer" in local.requests[-1].prompt
        assert statuses(agent.send("capture", "Bike canarycapture", type="entry")) == ["waiting"]
        assert "canarycapture" in local.requests[-1].prompt
        # Of an encrypted entry, even a local model sees only what org-crypt leaves open.
        assert not re.search(r"(pads|tube|fitting|project|step|the bike) canarycrypt", local.raw)


def test_private_entries_are_listed_to_the_user_though_the_model_is_remote(tmp_path, monkeypatch):
    with canaries(tmp_path, monkeypatch, "hosted") as (agent, remote, _):
        private = {"question": "canaryearlier", "text": ["canarysaid"], "private": True}
        linking = {"question": "See file:diary/canarypath.org", "text": ["Fine."]}
        remote.queue("So it is.", Fail("refusal"))
        assert question(agent, "openword", private, linking)["text"]
        turn = question(agent, "fitting")
        assert "Bike fitting canarydtag" in [entry["title"] for entry in turn["best"]]
        assert not turn["private"]


def test_a_conversation_that_met_private_text_never_fails_over_to_a_remote_model(
    tmp_path, monkeypatch
):
    with canaries(tmp_path, monkeypatch, "local", "hosted") as (agent, remote, local):
        # While a remote provider may take over, the local one is shown nothing private either.
        local.queue(Calls(*every_tool()), Fail("refusal"))
        assert not say(agent, "What about the bike?")["failure"]
        assert len(remote.requests) == 1 and "canary" not in local.raw

        local.queue(Calls(*every_tool()), Fail("refusal"), Fail("refusal"), Fail("refusal"))
        turn = say(agent, "Bike canaryquestion?", private=True)
        assert "canarydtag" in local.raw and turn["failure"] and turn["private"]
        assert say(agent, "And then?", after=turn)["failure"]
        assert say(agent, "Smaller", revise=agent.proposals()[-1])["failure"]
        assert len(remote.requests) == 1
        assert not re.search(r"(pads|tube|fitting|project|step|the bike) canarycrypt", local.raw)


def test_a_follow_up_is_not_sent_once_what_it_rests_on_is_marked_private(tmp_path, monkeypatch):
    with canaries(tmp_path, monkeypatch, "hosted") as (agent, remote, _):
        agent.write("later.org", "* Health\n** Knee\nIt aches, openword.\n")
        remote.queue(Calls(("read", {"targets": [{"file": "later.org"}]})), "It aches.")
        turn = say(agent, "How is it?")
        agent.write("later.org", "* Health\n** Knee :private:\nIt aches, openword.\n")
        assert "no provider is local" in say(agent, "And then?", after=turn)["failure"]
        assert len(remote.requests) == 2


def test_with_only_a_local_model_a_plan_is_private_exactly_if_private_text_was_read(
    tmp_path, monkeypatch
):
    files = {"a.org": "* Boiler\n* Knee :private:\n"}
    with thinking(tmp_path, monkeypatch, files) as (agent, server):
        for grep, derived in (("Boiler", False), ("Boiler|Knee", True)):
            server.queue(
                Calls(("find", {"grep": grep})), proposing("append", "Boiler", text=grep), "So."
            )
            turn = say(agent, "Note it")
            assert bool(agent.proposals()[-1]["derived"]) == derived
            assert ("may be private" in str(of_kind(turn, "proposal"))) == derived
