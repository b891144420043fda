"""An extracted note loses nothing, and fits its folder: through the real gate and a real Emacs."""

import re
from datetime import datetime

import pytest

from org_agent.gate.decide import Author, decide
from org_agent.gate.plan import read_plan
from org_agent.loop.rejections import plan_key
from org_agent.store import OrgSettings, Store
from support import emacs
from support.trees import drawer, heading

NOW = datetime(2031, 3, 5, 9, 30)
LOG = ":LOGBOOK:\nCLOCK: [2021-03-05 Fri 10:00]--[2021-03-05 Fri 10:30] =>  0:30\n:END:\n"
KILN = "* Kiln’s café: care? :Big_pots:a:\ntext\n* B\n"


def extract(*olp, file="n/a.org", source="in.org"):
    return {"op": "extract", "target": heading(source, *olp or "A"), "file": file}


def decided(files, *edits, now=NOW, **settings):
    store = Store(OrgSettings(directory="/org", **settings))
    for name, text in files.items():
        store.put(name, text)
    plan = read_plan(edits[0] if isinstance(edits[0], str) else {"edits": edits})
    return decide(plan, Author("you"), store.snapshot(), lambda _: [], now)


def test_the_note_gets_the_text_and_children_and_the_task_stays(tree):
    task = "** TODO [#A] A :x:y:\nSCHEDULED: <2031-03-05 Wed +1w>\n"
    text = "Meet <2031-03-06 Thu 10:00>\n:NOTES:\nn\n:END:\n#+begin_src sh\nls\n#+end_src\n"
    own = drawer(Effort="0:30", ID="a", AUTHOR="Ann")
    files = {"in.org": f"* P\n{task}{own}{LOG}{text}*** K\n**** L\n*** M\n** Q\n"}
    after = tree.moved(files, extract("P", "A"))
    assert after["in.org"] == (
        f"* P\n{task}{drawer(Effort='0:30')}{LOG}[[id:a][A]]\n<2031-03-06 Thu 10:00>\n** Q\n"
    )
    assert after["n/a.org"] == (
        f"{drawer(ID='a', AUTHOR='Ann')}#+title: A\n#+filetags: :x:y:\n\n{text}* K\n** L\n* M\n"
    )


def test_children_keep_their_keywords_and_priorities(tree):
    settings = "#+TODO: WAIT(w) | OK\n#+PRIORITIES: A E C\n"
    note = tree.moved({"in.org": f"{settings}* A\n** WAIT [#E] K\n"}, extract())["n/a.org"]
    assert note.endswith("#+TODO: WAIT(w) | OK\n#+priorities: A E C\n* WAIT [#E] K\n")


def test_links_footnotes_and_attachments_follow(tree):
    title = "* A [[file:t.txt][T]] :ATTACH:\n"
    files = {
        "in.org": f"{title}{drawer(ID='aaaa', CUSTOM_ID='c')}[[./i.png]] [[*S]] <<spot>>[fn:1]\n"
        "** K\n[[#c]]\n* S\n[[#c]] [[*K]] [[spot]]\n\n[fn:1] Def\n",
        "other.org": '[[file:in.org::#c][x]] [[id:aaaa]]\n#+INCLUDE: "in.org::#c"\n',
    }
    after = tree.moved(files, extract("A [[file:t.txt][T]]"))
    assert after["in.org"] == (
        f"{title}{drawer(CUSTOM_ID='c')}[[id:aaaa][A T]]\n"
        "* S\n[[id:aaaa]] [[file:n/a.org::*K]] [[file:n/a.org::spot]]\n\n[fn:1] Def\n"
    )
    assert after["other.org"] == '[[id:aaaa][x]] [[id:aaaa]]\n#+INCLUDE: "n/a.org"\n'
    assert after["n/a.org"] == (
        f"{drawer(ID='aaaa', DIR='../data/aa/aa')}#+title: A T\n#+filetags: :ATTACH:\n\n"
        "[[../i.png]] [[file:../in.org::*S]] <<spot>>[fn:1]\n\n[fn:1] Def\n* K\n[[id:aaaa]]\n"
    )


@pytest.mark.parametrize(("name", "top"), [("diary.org", "* P\n"), ("in.org", "* P :private:\n")])
def test_a_private_subtree_makes_a_private_note(tree, name, top):
    after = tree.moved({name: f"{top}** A\n*** K\n"}, extract("P", "A", source=name))
    assert "#+filetags: :private:\n" in after["n/a.org"]


DENOTE, ROAM = "n/20200101T101010--old__x.org", "n/20200101101010-old.org"


@pytest.mark.parametrize(
    ("beside", "file", "name"),
    [
        (DENOTE, "n", "n/20310305T093000--kilns-café-care__a_bigpots.org"),
        (DENOTE, "n/kiln.org", "n/20310305T093000--kilns-café-care__a_bigpots.org"),
        (DENOTE, "n/20250101T000000--mine.org", "n/20250101T000000--mine.org"),
        (DENOTE, "n/20200101T101010--mine.org", "n/20200101T101011--mine.org"),
        (ROAM, "/org/n/", "n/20310305093000-kiln_s_cafe_care.org"),
        (ROAM, "n/kiln", "n/20310305093000-kiln_s_cafe_care.org"),
        (ROAM, "roam/", "roam/20310305093000-kiln_s_cafe_care.org"),
        (ROAM, "Kiln.org", "Kiln.org"),
        ("n/old.org", "n/kiln", "n/kiln.org"),
        ("n/old.org", "n", "n/kiln-s-café-care.org"),
    ],
)
def test_a_note_is_named_like_those_in_its_folder(beside, file, name):
    edit = extract("Kiln’s café: care?", file=file)
    decision = decided({"in.org": KILN, beside: ""}, edit, roam_directory="/org/roam/")
    assert [it.after.name for it in decision.results] == ["in.org", name]


def test_a_denote_note_has_its_front_matter_and_can_be_edited(tree):
    after = tree.moved({"in.org": "* A :x:\n* B\n", DENOTE: ""}, extract(), extract("B"))
    (first, note), (second, _) = [it for it in after.items() if it[0].startswith("n/")][1:]
    assert first[:17] != second[:17]
    assert f"[[denote:{first[2:17]}][A]]" in after["in.org"]
    assert re.fullmatch(
        r":PROPERTIES:\n:ID: +\S+\n:END:\n#\+title:      A\n#\+date:       \[.{20}\]\n"
        rf"#\+filetags:   :x:\n#\+identifier: {first[2:17]}\n",
        note,
    )
    tree.moved({DENOTE: "* A\ntext\n"}, extract(source=DENOTE))


def test_the_name_and_the_id_are_the_same_when_the_plan_is_accepted():
    files, later = {"in.org": "* A\ntext\n", DENOTE: ""}, datetime(2031, 4, 1)
    shown = decided(files, extract(file="n"))
    accepted = decided(files | {"in.org": "* New\n* A\ntext\n"}, shown.plan.to_json(), now=later)
    note, same = shown.results[1].after, accepted.results[1].after
    assert (note.name, note.text) == (same.name, same.text)
    assert plan_key(decided(files, extract(file="n"), now=later).plan) == plan_key(shown.plan)


@pytest.mark.parametrize(
    ("text", "file", "verdict", "why"),
    [
        ("* A\n", "in.org", "deny", "exists already"),
        ("* A\n", "../x.org", "deny", "not one of the Org files"),
        ("* A\n", "x.md", "deny", "not one of the Org files"),
        ("* A\n", "x.org.gpg", "deny", "encrypted"),
        ("* A\n** K :crypt:\n", "x.org", "deny", "encrypted"),
        ("* A\n** TODO K\n", "x.org", "ask", '"K" would leave the agenda'),
        ("* A\n<%%(diary-float t 4 2)>\n", "x.org", "ask", "would leave the agenda"),
    ],
)
def test_what_would_be_lost_is_denied_or_said(text, file, verdict, why):
    decision = decided({"in.org": text}, extract(file=file), agenda_files=("in.org",))
    assert decision.verdict == verdict
    assert why in str(decision.reasons[0])


ASK_ROAM = """
(if (not (and (< emacs-major-version 29) (require 'org-roam nil t))) (princ "none")
  (setq org-roam-directory "%s" org-roam-db-location "%s" org-id-track-globally nil)
  (org-roam-db-sync)
  (let ((node (org-roam-node-from-title-or-alias "A")))
    (princ (list (org-roam-node-level node) (org-roam-node-tags node)
                 (mapcar (lambda (link) (org-roam-node-id (org-roam-backlink-source-node link)))
                         (org-roam-backlinks-get node))))))"""


def test_org_roam_sees_a_node_and_a_backlink(tree, tmp_path):
    tree.write({"in.org": f"{drawer(ID='top')}#+title: Top\n* A :x:\ntext\n", ROAM: ""})
    assert tree.agent.apply(extract(file="n")).status == "applied"
    said = emacs.run("--eval", ASK_ROAM % (tree.agent.directory, tmp_path / "roam.db"))
    if said == "none":
        pytest.skip("this Emacs has no org-roam")
    assert said.endswith("(0 (x) (top))")
