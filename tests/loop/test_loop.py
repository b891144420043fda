"""The loop, and what a run of a skill is shown."""

from datetime import UTC, datetime, timedelta

import pytest

from org_agent.skills.privacy_filter import PrivacyFilter
from org_agent.skills.signal import Signal
from org_agent.store import OrgSettings, Store
from support.agent import PROJECTS, running


def skill(on, code, **properties):
    drawer = "".join(f":{key}: {value}\n" for key, value in {"ON": on, **properties}.items())
    return f"* Handler\n:PROPERTIES:\n{drawer}:END:\n#+begin_src python\n{code}\n#+end_src\n"


TAGGER = skill(
    "capture",
    "def propose(event, org):\n"
    '    return [{"op": "set_tags", "target": event.entry, "add": ["phone"]}]',
    MAY="set_tags",
)
LISTENER = skill("plan-denied", "def propose(event, org):\n    notify(event.reason)")


@pytest.fixture
def no_skills(tmp_path):
    (tmp_path / "none").mkdir()
    return tmp_path / "none"


def test_a_users_skill_acts_alone_only_where_the_policy_allows(tmp_path, no_skills):
    files = {"a.org": "* Call the bank\n", "home:skills/calls.org": TAGGER}
    with running(tmp_path / "org", files, skills=no_skills) as agent:
        assert agent.send("capture", "Call the bank").outcomes[0].status == "waiting"
        assert agent.text("a.org") == "* Call the bank\n"
    with running(tmp_path / "org", files) as agent:
        assert agent.send("capture", "Call the bank").outcomes[0].status == "applied"
        assert agent.entry("Call the bank").tags == ("phone",)


@pytest.mark.parametrize("approved", [False, True])
def test_skills_that_edit_the_same_capture_do_not_spoil_each_others_plans(tmp_path, approved):
    files = {
        "inbox.org": "* TODO Call about the brake cable\n",
        "p.org": PROJECTS,
        "home:skills/calls.org": TAGGER,
        "home:skills/errands.org": TAGGER.replace("phone", "errand"),
    }
    with running(tmp_path / "org", files) as agent:
        chain = agent.send("capture", "Call about the brake cable", approved=approved, type="entry")
        entry = agent.entry("Call about the brake cable")
        assert set(entry.tags) == {"phone", "errand"}
        assert entry.file == ("p.org" if approved else "inbox.org")
        assert sorted(each.status for each in chain.outcomes) == [
            *("applied", "applied"),
            "applied" if approved else "waiting",
        ]


def test_a_plan_for_an_entry_that_has_gone_is_denied_once(tmp_path, no_skills):
    files = {"a.org": "* Call the bank\n", "home:skills/calls.org": TAGGER}
    with running(tmp_path / "org", files, skills=no_skills) as agent:
        signal = Signal("capture", agent.kernel.clock(), agent.entry("Call the bank"))
        agent.write("a.org", "* Something else\n")
        (chain := agent.kernel.send(signal)).wait()
        assert [each.status for each in chain.outcomes] == ["denied"]


def test_the_clock_and_the_home_folder_are_the_users_not_the_kernels(tmp_path):
    theirs = {"utc_offset": 14 * 3600, "user_directory": str(tmp_path)}
    files = {
        "diary.org": "#+FILETAGS: :private:\n* Sorrows\n",
        "a.org": "* See [[file:~/org/diary.org::*Sorrows][Sorrows]]\n",
    }
    with running(tmp_path / "org", files, settings=theirs) as agent:
        ahead = agent.kernel.clock() - datetime.now(UTC).replace(tzinfo=None)
        assert round(ahead / timedelta(hours=1)) == 14
        snapshot = agent.kernel.snapshot()
        (entry,) = snapshot.documents["a.org"].entries
        assert PrivacyFilter(snapshot, public=True).view(entry).title == "See [private link]"


def test_a_link_that_goes_on_to_a_private_heading_of_a_public_note_is_censored(tmp_path):
    links = "[[id:n::*Sorrows]] [[denote:20310305T090000::#s][Woe]] [[id:n::*Joys]]"
    note = ":PROPERTIES:\n:ID: n\n:END:\n* Joys\n"
    secret = "* Sorrows :private:\n:PROPERTIES:\n:CUSTOM_ID: s\n:END:\n"
    files = {"n.org": note + secret, "20310305T090000--n.org": secret, "a.org": f"* {links}\n"}
    with running(tmp_path / "org", files) as agent:
        snapshot = agent.kernel.snapshot()
        (entry,) = snapshot.documents["a.org"].entries
        shown = PrivacyFilter(snapshot, public=True).view(entry).title
        assert shown == "[private link] [private link] [[id:n::*Joys]]"


def test_damaged_approvals_are_reported_and_never_overwritten(tmp_path):
    files = {"home:approvals.json": '{"version": 2}', "home:skills/calls.org": TAGGER}
    with running(tmp_path / "org", files) as agent:
        agent.kernel.snapshot()
        assert "from a newer org-agent" in agent.notices[0]
        with pytest.raises(OSError, match="upgrade or delete"):
            agent.kernel.library.approvals.switch("calls", on=False)
    assert (tmp_path / "home/approvals.json").read_text() == '{"version": 2}'


def test_a_denial_is_journalled_and_becomes_a_signal(tmp_path, no_skills):
    files = {
        "a.org": "* Call the bank\n",
        "home:skills/calls.org": TAGGER.replace(":MAY: set_tags", ":MAY: append"),
        "home:skills/listener.org": LISTENER,
    }
    with running(tmp_path / "org", files, skills=no_skills) as agent:
        agent.send("capture", "Call the bank")
        assert agent.notices == ["the skill calls may not set_tags: it is not in its :MAY:"]
    (journal,) = (tmp_path / "home/memory/journal").rglob("*.org")
    assert "Denied: " in journal.read_text()


def test_edits_made_unasked_are_capped_by_the_hour(tmp_path, monkeypatch):
    monkeypatch.setenv("ORG_AGENT_LIMITS__PER_HOUR", "2")
    new = {"op": "insert", "target": {"file": "p.org"}, "title": "New"}
    with running(tmp_path / "org", {"p.org": PROJECTS}) as agent:
        statuses = [agent.apply(new, approved=yes).status for yes in (True, False, False, False)]
    assert statuses == ["applied", "applied", "applied", "waiting"]


def test_a_file_that_changed_behind_the_store_is_decided_again(tmp_path):
    with running(tmp_path / "org", {"p.org": PROJECTS}) as agent:
        (agent.directory / "p.org").write_text("* New first\n" + PROJECTS)
        edit = {"op": "set_todo", "target": {"file": "p.org", "olp": ["Garden"]}, "todo": "TODO"}
        assert agent.apply(edit).status == "applied"
        assert agent.text("p.org") == "* New first\n" + PROJECTS.replace(
            "* Garden", "* TODO Garden"
        )


def test_nothing_is_written_unasked_beside_a_sync_conflict(tmp_path):
    files = {"p.org": PROJECTS, "p.sync-conflict-20310305-090000-ABCDEFG.org": ""}
    with running(tmp_path / "org", files) as agent:
        outcome = agent.apply(
            {"op": "insert", "target": {"file": "p.org"}, "title": "N"}, approved=False
        )
        assert (outcome.status, agent.text("p.org")) == ("waiting", PROJECTS)
        assert "conflict" in outcome.reasons[0]


@pytest.mark.parametrize(
    "link",
    [
        "[[id:s1][Canary scan]]",
        "[[file:me.org::*Canary scan][Canary scan]]",
        "[[*Canary talk]]",
        "[[file:diary/canary.org][that day]]",
        "[[file:canary.org.gpg]]",
        "[[roam:Canary scan]]",
        "[[org-agent:v=1&file=me.org][Canary scan]]",
    ],
)
def test_a_public_sight_hides_private_entries_and_links_to_them(link):
    store = Store(OrgSettings(directory="/org", private_paths=("diary",), tag_inheritance=False))
    store.put("me.org", "* Health :PRIVATE:\n** Canary scan\n:PROPERTIES:\n:ID: s1\n:END:\n")
    store.put(
        "a.org", f"* See {link}\n{link} [[https://example.org][kept]]\n** Canary talk :private:\n"
    )
    snapshot = store.snapshot()
    entry = snapshot.documents["a.org"].entries[0]
    view = PrivacyFilter(snapshot, public=True).view(entry)
    shown = repr([view.title, view.body, view.olp, view.label, view.links, view.children])
    assert "anary" not in shown
    assert "kept" in shown
    assert PrivacyFilter(snapshot, public=True).view(snapshot.by_id("s1")[0]) is None
    full = PrivacyFilter(snapshot, public=False)
    view = full.view(entry)
    assert not full.read_private
    assert link in view.body
    assert full.read_private


def test_a_public_sight_hides_what_org_has_copied_from_private_entries():
    store = Store(OrgSettings(directory="/org"))
    table = "#+BEGIN: clocktable\n| {} | 1:00 |\n#+END:\n"
    store.put(
        "a.org", f"* Hours\n{table.format('Canary')}{table.format('Hours')}* Canary :private:\n"
    )
    store.put("a.org_archive", "* Old\n:PROPERTIES:\n:ARCHIVE_ITAGS: a Private\n:END:\n** Below\n")
    documents, privacy_filter = (
        store.snapshot().documents,
        PrivacyFilter(store.snapshot(), public=True),
    )
    assert (
        privacy_filter.view(documents["a.org"].entries[0]).body
        == f"[private table]\n#+END:\n{table.format('Hours')}"
    )
    assert privacy_filter.views(documents["a.org_archive"].entries) == []
