"""The queries that reports rest on, and that none of them tells a public run of a secret."""

import os
import subprocess
from datetime import date, datetime

import pytest

from org_agent.skill.queries import OrgView
from org_agent.skill.sight import Sight
from org_agent.store import OrgSettings, Store
from org_agent.store.settings import StuckProjects

TREE = {
    "a.org": """\
* TODO Project
** TODO Secret step :private:
SCHEDULED: <2031-03-05 Wed 10:00>
:PROPERTIES:
:ID: twice
:END:
[[id:gone-secret]]
* TODO Errand
DEADLINE: <2031-03-07 Fri>
:PROPERTIES:
:ID: twice
:END:
[[file:b.org::*Withheld][the biopsy]] [[file:b.org::*Gone]] [[id:gone]] [[file:c.org]]
* Locked :crypt:
biopsy
""",
    "b.org": "* TODO Withheld\nSCHEDULED: <2031-03-05 Wed>\n[[file:nowhere.org]]\n",
}


def org(files=TREE, *, public=False, directory="/nonexistent/org", **settings):
    store = Store(OrgSettings(directory=directory, **settings))
    for name, text in files.items():
        store.put(name, text)
    sight = Sight(store.snapshot(), public=public, withheld=["b.org"])
    return OrgView(sight, None, datetime(2031, 3, 5, 9))


def titles(entries):
    return [entry.title for entry in entries]


@pytest.mark.parametrize(
    ("query", "whole", "public"),
    [
        (lambda o: o.count("/!"), 4, 2),
        (lambda o: titles(o.match("/!", having="/!")), ["Project"], []),
        (lambda o: titles(o.match("/!", lacking="/!", limit=1)), ["Secret step"], ["Project"]),
        (lambda o: titles(o.grep("biopsy|^SCH")), ["Secret step", "Errand", "Withheld"], []),
        (lambda o: [i["days"] for i in o.agenda(date(2031, 3, 5))], [0, -2, 0], [-2]),
        (lambda o: list(map(titles, o.shared_ids())), [["Secret step", "Errand"]], []),
        (
            lambda o: [link["path"] for link in o.broken_links()],
            ["gone-secret", "b.org", "gone", "c.org", "nowhere.org"],
            ["gone", "c.org"],
        ),
    ],
)
def test_a_public_run_learns_nothing_of_what_is_private_or_withheld(query, whole, public):
    assert query(org()) == whole
    assert query(org(public=True)) == public
    full = org()
    assert query(full.public) == public and not full._sight.read_private


@pytest.mark.parametrize("query", [lambda o: o.agenda(date(2031, 3, 5)), OrgView.broken_links])
def test_private_times_and_links_make_the_run_private(query):
    view = org()
    view.grep("step"), view.match("/!")
    assert not view._sight.read_private
    query(view)
    assert view._sight.read_private


def test_entries_without_the_property_come_last_in_either_order():
    view = org({"a.org": "* N\n* B\nDEADLINE: <2031-04-01>\n* A\nDEADLINE: <2031-03-01>\n"})
    assert titles(view.match("", order="DEADLINE")) == ["A", "B", "N"]
    assert titles(view.match("", order="-deadline")) == ["B", "A", "N"]


def test_bad_arguments_are_named():
    with pytest.raises(ValueError, match="not a Python regexp"):
        org().grep("(")
    with pytest.raises(TypeError, match="needs a date, not str"):
        org().agenda("2031-03-05")


def test_a_file_that_the_store_does_not_hold_is_looked_for_on_the_disk(tmp_path):
    text = "[[./here.png]] [[./lost.png]] [[file:../outside.png]] [[file:a.org::#nope]]\n"
    (tmp_path / "a.org").write_text(text)
    (tmp_path / "here.png").touch()
    found = org({"a.org": text}, directory=str(tmp_path)).broken_links()
    assert [(x["path"], x["missing"]) for x in found] == [
        ("./lost.png", "file"),
        ("a.org", "heading"),
    ]
    assert [x["path"] for x in org({"a.org": text}).broken_links()] == ["a.org"]


def test_stuck_projects_and_links_agree_with_emacs(tmp_path):
    text = (
        "#+TODO: TODO NEXT | DONE\n* Moves :p:\n** NEXT a\n* Stuck [1/2] :p:\n** TODO b\n"
        "* Shop :p:\n** c :shop:\n* Ignored :p:\nIGNORE\n"
        "* [2031-03-05] [[https://x.org][X]] :p:\n** b\n"
    )
    (tmp_path / "a.org").write_text(text)
    setting = StuckProjects("p+LEVEL=1", ("NEXT",), ("shop",), r"\<IGNORE\>")
    view = org({"a.org": text, "d/b.org": ""}, directory=str(tmp_path), stuck_projects=setting)
    assert org().stuck_projects is None
    stuck = view.stuck_projects
    links = [view.link(entry, view.files[1]) for entry in (*stuck, view.match("")[-1])]
    (tmp_path / "d").mkdir()
    (tmp_path / "d/b.org").write_text("".join(f"[[{link}]]\n" for link in links))
    script = r"""
    (let ((org-agenda-files (list (expand-file-name "a.org")))
          (org-link-frame-setup '((file . find-file)))
          (b (expand-file-name "d/b.org"))
          (org-stuck-projects '("p+LEVEL=1" ("NEXT") ("shop") "\\<IGNORE\\>")))
      (org-agenda-list-stuck-projects)
      (while (not (eobp))
        (when-let ((at (org-get-at-bol 'org-hd-marker)))
          (princ (format "%d " (org-with-point-at at (line-number-at-pos)))))
        (forward-line))
      (dotimes (n 3)
        (find-file b) (goto-char (point-min)) (forward-line n) (org-open-at-point)
        (princ (format "%d " (line-number-at-pos)))))"""
    command = [
        os.environ.get("EMACS", "emacs"),
        "-Q",
        "--batch",
        "-l",
        "org-agenda",
        "--eval",
        script,
    ]
    done = subprocess.run(
        command, cwd=tmp_path, capture_output=True, text=True, check=True, timeout=60
    )
    assert [entry.line for entry in stuck] == [4, 10]
    assert done.stdout.split() == ["4", "10", "4", "10", "10"]
