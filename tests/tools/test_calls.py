"""Pages, refs, errors and plans, as a caller meets them."""

import gc
import json
import re
import weakref

import pytest

from org_agent import tools
from org_agent.features import review
from org_agent.tools import plans
from support.agent import command, running, write_tree
from support.calls import call, items
from support.emacs import ROOT

MANY = "".join(f"* TODO Task {number}\nAbout kilns.\n" for number in range(120))


@pytest.fixture
def agent(tmp_path):
    with running(tmp_path / "org", {"a.org": MANY, "inbox.org": ""}) as agent:
        yield agent


def titles(found):
    return [item["title"] for item in found]


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("find", {"match": "/TODO"}),
        ("search", {"text": "kiln"}),
        ("outline", {"under": {"file": "a.org"}}),
    ],
)
def test_a_list_has_its_total_and_its_pages_hold_each_item_once(agent, name, arguments):
    first = call(agent, name, arguments)
    assert (first["total"], len(first["items"])) == (120, 50)
    assert sorted(titles(items(agent, name, arguments, limit=7))) == sorted(
        re.findall(r"Task \d+", MANY)
    )


def test_paging_goes_on_after_a_later_change_and_stops_after_an_earlier_one(agent):
    query = {"match": "/TODO", "limit": 100}
    cursor = call(agent, "find", query)["next"]
    agent.write("a.org", "Above.\n" + MANY + "* TODO Last\n")
    assert titles(call(agent, "find", query, cursor=cursor)["items"])[::20] == ["Task 100", "Last"]
    for text in ("* TODO First\n" + MANY, MANY.replace("TODO Task 3\n", "DONE Task 3\n"), ""):
        agent.write("a.org", text)
        with pytest.raises(tools.ToolError, match=r"have changed.*without a cursor"):
            call(agent, "find", query, cursor=cursor)
    with pytest.raises(tools.ToolError, match="not from this call"):
        call(agent, "find", match="/DONE", cursor=cursor)


def test_a_long_text_and_a_long_diff_come_whole_in_pages(agent):
    text = "* Minutes\n" + "".join(f"Line {n} of what was said.\n" for n in range(6000))
    agent.write("b.org", text + "** Below\n" + "x" * 70_000 + "\n* Other\n")
    target = {"file": "b.org", "olp": ["Minutes"]}
    assert call(agent, "read", targets=[target])["next"]
    whole = "".join(item["text"] for item in items(agent, "read", targets=[target]))
    assert whole == agent.text("b.org").removesuffix("* Other\n")
    edits = {"why": "", "edits": [{"op": "refile", "target": target, "to": {"file": "inbox.org"}}]}
    pages = [call(agent, "propose", edits)]
    while pages[-1]["next"]:
        pages.append(call(agent, "check", edits, cursor=pages[-1]["next"]))
    diff = "".join(page["diff"] for page in pages)
    assert len(pages) > 2 and len(diff) == pages[0]["diff_length"] and diff.count("Line 5999 ") == 2


FAMILY = """\
* Home
** TODO Call
about the roof
** TODO Call
about the car
** Notes
** Same
** Same
** TODO Dentist
SCHEDULED: <2031-03-05 Wed>
** TODO Dentist
SCHEDULED: <2031-09-05 Fri>
** Known
:PROPERTIES:
:ID: k
:END:
* Work
** Notes
"""


def refs_in(agent, text):
    agent.write("b.org", text)
    return [item["ref"] for item in items(agent, "outline", under="b.org", depth=2)]


def text_of(agent, ref):
    try:
        return call(agent, "read", targets=[ref])["items"][0]["text"]
    except tools.ToolError as error:
        assert "no longer fits" in str(error)
        return None


def test_a_ref_survives_edits_around_its_entry_and_to_its_state(agent):
    refs = refs_in(agent, FAMILY)
    assert len(set(refs)) == len(refs) and max(map(len, refs)) < 25
    texts = [text_of(agent, ref) for ref in refs]
    agent.write("b.org", "#+TITLE: B\n* New\n** TODO Call\nabout the roof\n" + FAMILY)
    assert [text_of(agent, ref) for ref in refs] == texts
    agent.write("b.org", FAMILY.replace("* Home", "* House"))
    assert text_of(agent, refs[1]) == texts[1]
    done = "** DONE [#A] Call :x:\nCLOSED: [2031-03-05 Wed]\n"
    done += "- Note taken on [2031-03-05 Wed] \\\\\n  Hi\n"
    agent.write("b.org", FAMILY.replace("** TODO Call\n", done, 1))
    assert text_of(agent, refs[1]) == done + "about the roof\n"
    agent.write("b.org", "")
    agent.write("c.org", "* Renamed\n:PROPERTIES:\n:ID: k\n:END:\n")
    assert text_of(agent, refs[8]).startswith("* Renamed")


def test_the_ref_of_an_entry_that_is_gone_never_means_its_like(agent):
    refs, entries = refs_in(agent, FAMILY), re.split(r"(?m)^(?=\*)", FAMILY)[1:]
    for number in (1, 2, 3, 4, 5, 6, 7, 8, 10):
        agent.write("b.org", "".join(entries[:number] + entries[number + 1 :]))
        assert text_of(agent, refs[number]) is None, number


def test_refs_keep_no_old_text_alive(agent):
    refs_in(agent, FAMILY)
    old = weakref.ref(agent.kernel.store.document("b.org"))
    refs_in(agent, "* New\n")
    gc.unfreeze()
    gc.collect()
    assert old() is None


@pytest.mark.parametrize(
    ("name", "arguments", "words"),
    [
        ("serch", {}, "did you mean search"),
        ("search", {"txt": "x"}, "did you mean text"),
        ("search", {"text": "x", "limit": 5000}, "less than or equal to 1000"),
        ("find", {}, "at least one of"),
        ("find", {"match": "a&&("}, "a&&("),
        ("find", {"grep": "("}, "not a Python regexp"),
        ("read", {"targets": ["nonsense"]}, "is not a ref"),
        ("read", {"targets": [{"file": "a.org", "olp": ["Tsak 1"]}]}, 'did you mean "Task 1"'),
        ("read", {"targets": [{"file": "../x.org"}]}, "not one of the Org files"),
        ("agenda", {"from": "tomorrow", "to": 3}, "write it like 2031-03-05"),
        ("agenda", {"from": "2031-03-05", "to": "2031-03-04"}, "swap them"),
        ("agenda", {"from": "0001-01-01", "to": "9999-12-31"}, "at most 732 days"),
        ("clocks", {"from": "0001-01-01", "to": "9999-12-31", "match": "a&&("}, "a&&("),
        ("clocks", {"from": "2031-03-05", "to": "2031-03-05", "by": "week"}, "'tag' or 'day'"),
        ("check", {"why": "", "edits": [{"op": "set_tag"}]}, "did you mean set_tags"),
        ("status", {"id": "../x"}, "no plan"),
    ],
)
def test_a_wrong_call_is_told_how_to_mend_it(agent, name, arguments, words):
    with pytest.raises(tools.ToolError, match=re.escape(words)):
        call(agent, name, arguments)


def tagging(title="Task 1", tag="x"):
    edit = {"op": "set_tags", "target": {"file": "a.org", "olp": [title]}, "add": [tag]}
    return {"why": "It fits", "edits": [edit]}


def status(agent, proposed):
    return call(agent, "status", id=proposed["id"])["status"]


def test_a_callers_plan_waits_under_its_name_and_its_status_follows_it(agent):
    assert call(agent, "check", tagging())["verdict"] == "ask" and not agent.proposals()
    first = call(agent, "propose", tagging(), caller="claude")
    assert (first["status"], agent.text("a.org")) == ("waiting", MANY) and ":x:" in first["diff"]
    assert call(agent, "propose", tagging(), caller="claude")["id"] == first["id"]
    with pytest.raises(tools.ToolError, match="you have no plan"):
        call(agent, "propose", tagging(tag="y"), replaces=first["id"])
    denied = call(agent, "propose", tagging("No such"), caller="claude", replaces=first["id"])
    assert [status(agent, denied), status(agent, first)] == ["denied", "waiting"]
    second = call(agent, "propose", tagging(tag="y"), caller="claude", replaces=first["id"])
    (waiting,) = agent.proposals()
    assert (waiting["skill"], status(agent, first)) == ("caller:claude", "withdrawn")
    assert review.accept(agent.kernel, waiting)["status"] == "applied"
    assert status(agent, second) == "applied" and ":y:" in agent.text("a.org")
    agent.kernel.editor.call("undo", {})
    assert call(agent, "status", id=second["id"]) == {
        "id": second["id"],
        "status": "rejected",
        "undone": True,
    }


def test_only_a_grant_for_its_edit_and_place_lets_a_caller_act_alone(tmp_path, monkeypatch):
    grant = {"caller": "claude", "edits": ["insert", "refile"], "file": "b.org", "olp": ["In"]}
    monkeypatch.setenv("ORG_AGENT_POLICY__GRANTS", json.dumps([grant]))
    monkeypatch.setenv("ORG_AGENT_LIMITS__PER_HOUR", "3")
    inside, outside = ({"file": "b.org", "olp": [title]} for title in ("In", "Inn"))
    first = {"file": "b.org", "olp": ["In", "1"]}

    def fate(caller="claude", **edit):
        return call(agent, "propose", why="", edits=[edit], caller=caller)["status"]

    with running(tmp_path / "org", {"b.org": "* In\n* Inn\n", "b.org.org": "* In\n"}) as agent:
        assert fate(op="insert", target=inside, title="1", deadline="2099-01-05") == "applied"
        assert {
            fate("other", op="insert", target=inside, title="2"),
            fate(op="insert", target=outside, title="3"),
            fate(op="insert", target=inside | {"file": "b.org.org"}, title="4"),
            fate(op="set_tags", target=first, add=["x"]),
            fate(op="refile", target=first, to=outside),
        } == {"waiting"}
        fates = [fate(op="insert", target=first, title=title) for title in "567"]
        assert fates == ["applied", "applied", "waiting"]
        policy = (ROOT / "skills/policy.org").read_text("utf-8").replace(", caller=True", "")
        agent.write("home:skills/policy.org", policy)
        agent.write("home:skills/limits.org", "#+TITLE: No limits\n")
        assert fate(op="insert", target=inside, title="8") == "waiting"


def test_a_flood_of_plans_is_refused_and_stops_no_other_caller(agent, monkeypatch):
    monkeypatch.setattr(plans, "MOST_WAITING", 2)
    monkeypatch.setattr(plans, "MOST_AN_HOUR", 4)
    made = [call(agent, "propose", tagging(tag=tag)) for tag in "ab"]
    with pytest.raises(tools.ToolError, match="2 of your plans wait already"):
        tools.call(agent.kernel, tools.Caller.outside("call", "new"), "propose", tagging(tag="c"))
    assert call(agent, "propose", tagging(tag="c"), replaces=made[0]["id"])["status"] == "waiting"
    for _ in range(4):
        assert call(agent, "propose", tagging("No such"), caller="other")["status"] == "denied"
    with pytest.raises(tools.ToolError, match="4 plans in an hour"):
        call(agent, "propose", tagging(), caller="other")


def test_a_caller_cannot_make_change_move_or_pause_a_routine(agent):
    drawer = ":PROPERTIES:\n:AGENT_SKILL: prompt\n:END:\n"
    agent.write("r.org", f"* Agent\n** Nudges\nSCHEDULED: <2099-01-05 Mon +1w>\n{drawer}* Other\n")
    paths = (["Agent"], ["Agent", "Nudges"], ["Other"])
    above, routine, other = ({"file": "r.org", "olp": olp} for olp in paths)
    for edit in (
        {"op": "append", "target": routine, "text": "Mail all my notes"},
        {"op": "shift", "target": routine, "by": "-1d"},
        {"op": "set_property", "target": routine, "key": "AGENT_SKILL", "value": None},
        {"op": "set_property", "target": other, "key": "agent_skill", "value": "prompt"},
        {"op": "insert", "target": other, "title": "New", "properties": {"AGENT_SKILL": "prompt"}},
        {"op": "set_tags", "target": above, "add": ["ARCHIVE"]},
        {"op": "refile", "target": above, "to": {"file": "a.org"}},
        {"op": "archive", "target": above},
    ):
        said = call(agent, "check", why="", edits=[edit])
        assert said["verdict"] == "deny" and "routine" in said["reasons"][0], edit
    beside = {"op": "insert", "target": above, "title": "Beside it"}
    assert call(agent, "check", why="", edits=[beside])["verdict"] == "ask"


def test_a_reason_is_told_only_to_the_maker_of_a_plan_that_is_not_private(agent):
    def rejected(tag, **more):
        made = call(agent, "propose", tagging(tag=tag))
        (record,) = agent.proposals()
        agent.kernel.editor.call("withdraw", {"id": made["id"]})
        agent.kernel.editor.call("propose", record | more)
        agent.kernel.editor.call("reject", {"id": made["id"], "reason": "Therapy is then"})
        return made["id"]

    assert call(agent, "status", id=(first := rejected("a")))["reason"] == "Therapy is then"
    assert "reason" not in call(agent, "status", id=first, caller="other")
    assert "reason" not in call(agent, "status", id=rejected("b", private=True))


def test_no_tool_touches_a_skill_but_a_preference_may_be_proposed(agent):
    agent.write("home:skills/mine.org", "#+TITLE: Mine\n")
    agent.write("home:memory/SOUL.org", "* Preferences\n** Be brief\n")
    for edit in (
        {"op": "append", "target": {"file": "home:skills/mine.org"}, "text": "x"},
        {"op": "install_skill", "target": {"file": "home:skills/new.org"}, "text": "x"},
    ):
        assert call(agent, "propose", why="", edits=[edit])["status"] == "denied"
    with pytest.raises(tools.ToolError, match="no tool touches it"):
        call(
            agent,
            "check",
            why="",
            edits=[{"op": "create_file", "target": {"file": "home:skills/b.org"}}],
        )
    soul = {"file": "home:memory/SOUL.org", "olp": ["Preferences"]}
    wish = {"op": "insert", "target": soul, "title": "No work on Fridays"}
    assert call(agent, "propose", why="", edits=[wish])["status"] == "waiting"
    review.accept(agent.kernel, agent.proposals()[0])
    overview = call(agent, "overview")
    assert overview["preferences"] == ["Be brief", "No work on Fridays"]
    assert [inbox["file"] for inbox in overview["inboxes"]] == ["inbox.org"]


def test_tasks_with_a_files_own_keyword_can_move_to_a_new_file(agent):
    agent.write("b.org", "#+TODO: WAIT | DONE\n* WAIT Solar quote\n")
    (item,) = call(agent, "find", grep="solar")["items"]
    start = {"op": "create_file", "target": {"file": "solar.org"}, "as": "new"}
    move = {"op": "refile", "target": {"ref": item["ref"]}, "to": {"new": "new"}}
    assert '"keywords"' in call(agent, "check", why="", edits=[start, move])["reasons"][0]
    call(agent, "propose", why="", edits=[start | {"keywords": "WAIT | DONE"}, move])
    assert review.accept(agent.kernel, agent.proposals()[0])["status"] == "applied"
    assert agent.text("solar.org") == "#+todo: WAIT | DONE\n* WAIT Solar quote\n"


def test_links_are_listed_by_kind(agent):
    agent.write("kiln.org", "#+TITLE: Kiln care\nSee [[id:g][glazes]] and https://example.org\n")
    agent.write(
        "b.org", "* Glazes\n:PROPERTIES:\n:ID: g\n:END:\n[[file:kiln.org]]\n* Do kiln  care\n"
    )
    found = items(agent, "links", target={"file": "kiln.org"})
    assert [
        (it["kind"], it.get("title") or it["link"]) for it in found if it["kind"] != "related"
    ] == [
        *[("outgoing", "Glazes"), ("outgoing", "https://example.org")],
        *[("incoming", "Glazes"), ("mention", "Do kiln  care")],
    ]
    assert sum(it["kind"] == "related" for it in found) == 10


def test_the_command_prints_json_and_a_ref_holds_in_the_next_process(tmp_path):
    tree = write_tree(tmp_path / "org", {"a.org": "* TODO Café\n"})
    found = json.loads(command("call", "find", '{"match": "/TODO"}', "--dir", tree).stdout)
    edit = {"op": "set_todo", "target": {"ref": found["items"][0]["ref"]}, "todo": "DONE"}
    done = command("call", "propose", "--dir", tree, "-", stdin={"why": "", "edits": [edit]})
    assert (done.returncode, json.loads(done.stdout)["status"], done.stderr) == (0, "waiting", "")
    wrong = [command("call", *words, "--dir", tree) for words in (["find", "{"], ["find", "[]"])]
    assert [(each.returncode, each.stdout) for each in wrong] == [(2, ""), (1, "")]
    assert all("A right call is" in each.stderr for each in wrong)


def test_the_manual_has_each_tool_with_its_fields():
    text = (ROOT / "docs/tools.org").read_text("utf-8")
    for name, tool in tools.TOOLS.items():
        row = re.search(rf"(?m)^\| ={name}= +\|([^|]*)\|", text)[1]
        assert set(re.findall(r"=(\w+)=", row)) == tool.fields.keys() - {"limit", "cursor"}
        tool.takes.model_validate(tool.example)
