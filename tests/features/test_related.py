"""What the related window lists, and the edits that its keys make."""

from datetime import datetime
from pathlib import Path

import pytest

from org_agent.core.plans import PlanError
from org_agent.features import linking, related
from org_agent.gate.decide import Author, decide
from org_agent.gate.plan import read_plan
from org_agent.search.meaning import Meaning
from org_agent.search.words import WordIndex
from org_agent.skills.privacy_filter import PrivacyFilter
from org_agent.store import OrgSettings, Store
from support.trees import drawer

DENOTE = "n/20310305T093000--kiln__pots.org"


class Notes:
    def __init__(self, files):
        self.store = Store(OrgSettings(directory="/org", home="/home", roam_directory="/org/roam/"))
        for name, text in files.items():
            self.store.put(name, text)
        self.meaning = Meaning(
            self.store, WordIndex(self.store), None, "none", models=Path(), notify=str, progress=max
        )

    def entry(self, title):
        documents = self.store.snapshot().documents.values()
        return [it for each in documents for it in each.root.subtree() if it.title == title][-1]

    def groups(self, title, kind):
        found = related.groups(self.entry(title), self.store.snapshot(), self.meaning)
        return [group for group in found if group["kind"] == kind]

    def listed(self, title, kind):
        return [item["title"] for group in self.groups(title, kind) for item in group["items"]]

    def apply(self, made):
        plan, now = read_plan({"edits": made.edits}), datetime(2031, 3, 5)
        decision = decide(plan, Author("you"), self.store.snapshot(), lambda _: (), now)
        assert decision.verdict != "deny" and not decision.reasons
        for result in decision.results:
            self.store.put(result.after.name, result.after.text)
        return made.link

    def link(self, source, title, ids="never"):
        ends = self.entry(source), self.entry(title)
        return self.apply(linking.link_mention(*ends, self.store.snapshot(), ids))

    def insert(self, source, title, ids="never", at=0):
        made = linking.insert_link(
            self.entry(source), at, self.entry(title), self.store.snapshot(), ids
        )
        return self.apply(made)


def test_links_are_listed_both_ways_with_their_line():
    notes = Notes(
        {
            "a.org": f"* Kiln\n{drawer(ID='k')}[[*Clay]] [[id:gone]] [[*Shelf]]\n"
            "** Shelf\n[[file:b.org]] [[id:k]]\n* Clay\n",
            "b.org": "#+title: Glazes\n* Firing\n=[[id:k][no]]=\n"
            "Ask [[https://x.org][X]] if [[id:k][the oven]] is hot.\n",
        }
    )
    (item,) = notes.groups("Kiln", "incoming")[0]["items"]
    assert (item["context"], item["below"]) == (["Ask X if ", "the oven", " is hot."], 2)
    assert notes.listed("Kiln", "outgoing") == ["Clay", "Glazes"]


def test_a_heading_in_a_note_also_has_the_links_and_mentions_of_the_note():
    notes = Notes(
        {
            DENOTE: "#+title: Kiln\n* Shelves\n* Vents\n",
            "a.org": "* A\n[[denote:20310305T093000::*Vents][v]]\n* B\nThe kiln.\n",
        }
    )
    for title, about in (("Vents", "Vents"), ("Shelves", "Kiln")):
        assert [it["about"]["title"] for it in notes.groups(title, "incoming")] == [about]
    assert notes.listed("A", "outgoing") == ["Vents"]
    assert notes.listed("Shelves", "mentions") == ["B"]


def test_like_entries_leave_out_kin_links_memory_and_encrypted_text():
    notes = Notes(
        {
            "a.org": "* Kiln shed\n** Kiln firing\n[[*Kiln vents]]\n*** Kiln log\n* Kiln vents\n"
            "* Kiln repair\n[[*Kiln firing]]\n* Firing a kiln at night\n* Taxes\n"
            "* Kiln firing secrets :crypt:\nKiln firing [[*Kiln firing]]\n** Kiln firing too\n",
            "home:memory/notes/n.org": "* Kiln firing lesson\n",
        }
    )
    assert notes.listed("Kiln firing", "like") == ["Firing a kiln at night"]
    assert notes.listed("Kiln firing", "incoming") == ["Kiln repair"]
    assert notes.listed("Kiln firing", "mentions") == []


def test_a_note_is_like_an_entry_through_its_headings():
    below = "".join(f"* Sourdough {it}\n" for it in ("starter", "crust", "hydration"))
    notes = Notes({"a.org": "* Bake sourdough\n* Taxes\n", "b.org": f"#+title: Loaves\n{below}"})
    assert "Loaves" in notes.listed("Bake sourdough", "like")
    assert "Bake sourdough" in notes.listed("Loaves", "like")


@pytest.mark.parametrize(
    ("title", "alike"), [("陶芸の窯", "新しい陶芸教室"), ("Learn C#", "C# tips")]
)
def test_like_entries_share_a_word_in_any_script(title, alike):
    notes = Notes({"a.org": f"* {title}\n* {alike}\n* 税金\n* C tips\n"})
    assert notes.listed(title, "like") == [alike]


def test_a_mention_is_not_listed_again_as_like():
    notes = Notes({"a.org": "* Kiln care\n* TODO Do kiln care now :x:\n* Kiln vents\n"})
    (item,) = notes.groups("Kiln care", "mentions")[0]["items"]
    assert item["context"] == ["Do ", "kiln care", " now"]
    assert notes.listed("Kiln care", "like") == ["Kiln vents"]


@pytest.mark.parametrize(
    "text",
    [
        *("kiln cares", "kiln care-free", "x/kiln care", "#kiln care", "kiln\n\ncare"),
        *("[[https://x.org][kiln care]]", "[[file:kiln care.txt]]", "=kiln care=", "~a kiln care~"),
        *(": kiln care", "# kiln care", "#+caption: kiln care", "<<kiln care>>"),
        "#+begin_src sh\nkiln care\n#+end_src",
        "#+BEGIN_QUOTE\nkiln care\n#+END_QUOTE",
        "#+begin: clocktable\n| kiln care |\n#+end:",
        ":LOGBOOK:\n- kiln care\n:END:",
        ":PROPERTIES:\n:X: kiln care\n:END:",
        ":X:\n:END:\n=kiln care=",
    ],
)
def test_what_is_not_running_text_or_a_whole_word_is_no_mention(text):
    notes = Notes({"a.org": f"* Kiln care\n* Other\n{text}\n* Plain\nOn KILN\n  care.\n"})
    assert notes.listed("Kiln care", "mentions") == ["Plain"]


@pytest.mark.parametrize(
    ("head", "text"),
    [
        ("TODO [#A] [2031-03-05] Kiln care [1/2] :x:", "/kiln care/"),
        ("[[https://x.org][Kiln care]]", ":OPEN:\nkiln care"),
        ("陶芸", "今日は陶芸をした"),
        ("Café", "The CAFÉ's door"),
        ("Oven\n" + drawer(ROAM_ALIASES='furnace "big kiln"'), "a big kiln"),
        (f"Oven\n{drawer(ROAM_ALIASES='IT')}", "ask IT"),
    ],
)
def test_a_title_or_alias_is_mentioned(head, text):
    notes = Notes({"a.org": f"* {head}\n", "b.org": f"* Other\n{text}\n* Not it\n"})
    title = notes.store.document("a.org").entries[0].title
    assert notes.listed(title, "mentions") == ["Other"]


def test_common_titles_do_not_flood_the_list():
    many = "".join(f"* Day {n}\nNotes on clay, glaze and wet slip.\n" for n in range(25))
    notes = Notes({"a.org": f"* Notes\n* Clay\n* Wet slip\n{many}", "g.org": "#+title: Glaze\n"})
    for title, shown, more in (
        ("Notes", 0, 0),
        ("Clay", 0, 0),
        ("Wet slip", 10, 15),
        ("Glaze", 10, 15),
    ):
        (group,) = notes.groups(title, "mentions")
        assert (len(group["items"]), group["more"]) == (shown, more)
        assert group["common"] == [title] * (not shown)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("=kiln= kiln kiln\n", "=kiln= @ kiln\n"),
        ("#+name: kiln\nkiln\n#+name: kiln\n", "#+name: kiln\n@\n#+name: kiln\n"),
        ("A kiln %(x) kiln\n", "A @ %(x) kiln\n"),
        (":LOGBOOK:\n- kiln\n:END:\n| kiln |", ":LOGBOOK:\n- kiln\n:END:\n| @ |"),
    ],
)
def test_linking_a_mention_changes_only_its_words(before, after):
    notes = Notes({"a.org": f"* Kiln\n* Other\n{before}"})
    assert notes.link("Other", "Kiln") == "[[*Kiln][kiln]]"
    assert notes.entry("Other").body.rstrip() == after.replace("@", "[[*Kiln][kiln]]").rstrip()
    assert notes.listed("Kiln", "mentions") == []
    assert notes.listed("Kiln", "incoming") == ["Other"]


def test_a_mention_in_a_heading_is_linked_unless_that_breaks_a_link():
    notes = Notes(
        {"a.org": "* Kiln\n* TODO Buy kiln [0/1] :kiln:\n* Old kiln\n* C\n[[*Old kiln]]\n"}
    )
    notes.link("Buy kiln [0/1]", "Kiln")
    assert notes.entry("Buy [[*Kiln][kiln]] [0/1]").tags == ("kiln",)
    with pytest.raises(PlanError, match="› C links to by its title"):
        notes.link("Old kiln", "Kiln")
    with pytest.raises(PlanError, match="no longer mentions"):
        notes.link("C", "Kiln")


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("* S\nSee ^.\n", "* S\nSee @.\n"),
        ("* S\nSee th^is too\n", "* S\nSee this @ too\n"),
        ("* S\none\n^\ntwo\n", "* S\none\n@\ntwo\n"),
        ("* S\n^- [ ] item\nmore\n", "* S\n- [ ] item @\nmore\n"),
        ("* S\n[[x][a ^b]] c\n", "* S\n[[x][a b]] @ c\n"),
        ("* ^S\ntext\n** Child\n", "* S\ntext\n@\n** Child\n"),
        ("* S\n#+begin_example\n^\n#+end_example\n", "* S\n#+begin_example\n\n#+end_example\n@\n"),
        ("* S\n| a |^\n", "* S\n| a |\n@\n"),
        ("* S\n^", "* S\n@\n"),
    ],
)
def test_a_link_is_inserted_at_point_or_else_where_it_breaks_nothing(before, after):
    notes = Notes({"a.org": before.replace("^", ""), "k.org": "#+title: Kiln\n"})
    notes.insert("S", "Kiln", at=before.index("^"))
    assert notes.store.document("a.org").text == after.replace("@", "[[file:k.org][Kiln]]")


@pytest.mark.parametrize(
    ("name", "text", "ids", "start"),
    [
        ("p/k.org", f"* K\n{drawer(ID='k')}", "never", "[[file:../p/k.org::*K][K]]"),
        ("p/k.org", f"* K\n{drawer(ID='k')}", "existing", "[[id:k][K]]"),
        ("p/k.org", "* K\n", "existing", "[[file:../p/k.org::*K]"),
        ("p/k.org", "* K\n", "always", "[[id:"),
        ("p/k.org", f"* K\n{drawer(CUSTOM_ID='c')}", "unless-custom", "[[file:../p/k.org::#c]"),
        ("p/k.org", "* K\n* K\n", "never", "[[id:"),
        ("p/k.org", f"* K\n{drawer(ID='d')}" * 2, "always", "[[file:../p/k.org::#"),
        ("roam/k.org", f"{drawer(ID='k')}#+title: K\n", "never", "[[id:k][K]]"),
        ("roam/k.org", f"{drawer(ID='k')}* K\n", "never", "[[id:"),
        (DENOTE, "#+title: K\n", "always", "[[denote:20310305T093000][K]]"),
        (DENOTE, "* K\n", "never", "[[denote:20310305T093000::*K][K]]"),
    ],
)
def test_a_link_is_of_the_kind_that_its_target_uses_and_leads_there(name, text, ids, start):
    notes = Notes({"s/a.org": "* S\n", name: text})
    assert notes.insert("S", "K", ids).startswith(start)
    assert notes.listed("K", "incoming")[:1] == ["S"]
    assert notes.groups("S", "outgoing")[0]["items"][0]["line"] == notes.entry("K").line


@pytest.mark.parametrize("name", ["a.org", "k.org", "roam/k.org", DENOTE])
def test_the_words_of_a_link_to_a_private_entry_reach_no_remote_model(name):
    files = {name: f"{drawer(ID='top')}* Canary scan :private:\n"}
    notes = Notes(files | {"a.org": files.get("a.org", "") + "* S\n"})
    notes.insert("S", "Canary scan")
    source = notes.entry("S")
    seen = PrivacyFilter(notes.store.snapshot(), public=True).text(source.text, source)
    assert seen == "* S\n[private link]\n"
