"""A real Emacs is killed after each write of a plan and of its undo; another recovers."""

import json
import shutil
import signal
import subprocess
from itertools import count

import pytest

from support import emacs

BEFORE = {"in.org": "* Rope\n8 mm\n* Stays\n", "p.org": "* Boat\n* Oars\nash\n"}
PLANS = {
    "move": (
        '((refile "in.org::Rope" :to "p.org::Boat"))',
        {"in.org": "* Stays\n", "p.org": "* Boat\n** Rope\n8 mm\n* Oars\nash\n"},
    ),
    "swap": (
        '((refile "in.org::Rope" :to "p.org::Boat") (refile "p.org::Oars" :to "in.org"))',
        {"in.org": "* Stays\n* Oars\nash\n", "p.org": "* Boat\n** Rope\n8 mm\n"},
    ),
}
MOVE, MOVED = PLANS["move"]


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    """Dozens of Emacsen start here, and compiled Lisp loads several times faster."""
    folder = tmp_path_factory.mktemp("compiled")
    emacs.run(
        "--eval",
        f"""(progn
              (require 'bytecomp) (require 'org-agent-apply) (require 'org-agent-undo)
              (setq byte-compile-dest-file-function
                    (lambda (file) (format "{folder}/%sc" (file-name-nondirectory file))))
              (dolist (feature features)
                (when (string-prefix-p "org-agent" (symbol-name feature))
                  (byte-compile-file (locate-library (format "%s.el" feature))))))""",
    )
    return folder


@pytest.fixture
def start(compiled):
    started = []

    def start(*forms):
        load = ["--eval", f'(push "{compiled}" load-path)', "-l", "crash"]
        command = emacs.command(*load, "--eval", f"(progn {' '.join(forms)})")
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        started.append(
            subprocess.Popen(command, stdin=subprocess.DEVNULL, encoding="utf-8", **pipes)
        )
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.wait()


def answers(process):
    printed, messages = process.communicate(timeout=120)
    assert process.returncode == 0, messages[-3000:]
    return [json.loads(line) for line in printed.splitlines()]


def plant(root):
    (root / "org").mkdir(parents=True)
    for name, text in BEFORE.items():
        (root / "org" / name).write_text(text)
    return root


def texts(root):
    return {path.name: path.read_text() for path in (root / "org").glob("*.org")}


def journal(root):
    return "".join(path.read_text() for path in sorted(root.glob("home/memory/journal/*/*.org")))


def use(root):
    return f'(crash-use "{root}")'


def apply(steps, name="p1"):
    return f'(crash-print (crash-apply "{name}" \'{steps}))'


RECOVER = "(crash-print (vconcat (org-agent-recover)))"
UNDO = '(crash-print (org-agent-undo-plan "p1"))'


def kill_at_each_write(start, tmp_path, *forms):
    """Yield the folder that is left by a kill after the first write, the second, and so on."""
    for write in count(1):
        root = plant(tmp_path / str(write))
        process = start(use(root), *forms[:-1], f"(crash-at {write})", forms[-1])
        process.communicate(timeout=120)
        if process.returncode != -signal.SIGKILL:
            assert process.returncode == 0
            shutil.rmtree(root)
            return
        on_disk = "".join(texts(root).values())
        assert all(entry in on_disk for entry in ("Rope\n8 mm", "Oars\nash", "Stays", "Boat"))
        yield root


def recover_all(start, roots):
    """What a new Emacs says of each folder; a second recovery must find nothing to do."""
    said = answers(start(*(f"{use(root)} {RECOVER} {RECOVER}" for root in roots)))
    assert not any(said[1::2])
    return [" ".join(sentences) for sentences in said[::2]]


@pytest.mark.parametrize("plan", PLANS)
def test_a_killed_plan_ends_whole_or_not_begun_and_is_applied_once(plan, start, tmp_path):
    steps, after = PLANS[plan]
    roots = list(kill_at_each_write(start, tmp_path, apply(steps)))
    half = [texts(root) not in (BEFORE, after) for root in roots]
    assert any(half)
    assert ["half saved" in said for said in recover_all(start, roots)] == half
    done = [texts(root) == after for root in roots]
    assert [texts(root) == BEFORE for root in roots] == [not whole for whole in done]

    again = [apply("()") if whole else apply(steps) for whole in done]
    results = answers(start(*(use(root) + form for root, form in zip(roots, again, strict=True))))
    assert [result["status"] == "duplicate" for result in results] == done
    assert all(texts(root) == after for root in roots)
    assert all(journal(root).count("- Result :: applied") == 1 for root in roots)
    answers(start(*(use(root) + "(org-agent-undo-plan)" for root in roots)))
    assert all(texts(root) == BEFORE for root in roots)


def test_a_killed_undo_ends_whole_or_not_begun(start, tmp_path):
    roots = list(kill_at_each_write(start, tmp_path, apply(MOVE), UNDO))
    assert any(texts(root) not in (BEFORE, MOVED) for root in roots)
    recover_all(start, roots)
    stands = [texts(root) == MOVED for root in roots]
    results = answers(start(*(use(root) + UNDO for root in roots)))
    assert [result["status"] == "undone" for result in results] == stands
    assert all(texts(root) == BEFORE for root in roots)


def test_a_plan_whose_second_save_failed_is_finished_later(start, tmp_path):
    root = plant(tmp_path)
    (result,) = answers(start(use(root), '(crash-fail-to-write "in.org")', apply(MOVE)))
    assert "No space left" in result["problems"][0]
    assert texts(root) == {**MOVED, "in.org": BEFORE["in.org"]}
    assert "in.org is now saved" in recover_all(start, [root])[0]
    assert texts(root) == MOVED


def test_a_half_saved_plan_is_only_reported_if_its_file_has_changed_since(start, tmp_path):
    root = plant(tmp_path)
    answers(start(use(root), '(crash-fail-to-write "in.org")', apply(MOVE)))
    (root / "org" / "in.org").write_text(BEFORE["in.org"] + "* From the phone\n")
    left = texts(root)
    assert "may not have been saved in in.org" in recover_all(start, [root])[0]
    assert texts(root) == left


def test_recovery_leaves_a_plan_that_a_live_emacs_is_applying(start, tmp_path):
    root = plant(tmp_path)
    busy = start(use(root), '(crash-wait-after "p.org")', apply(MOVE))
    assert "waiting\n" in iter(busy.stderr.readline, "")
    half = texts(root)
    assert recover_all(start, [root]) == [""]
    assert texts(root) == half != MOVED
    (root / "home" / "go").touch()
    assert answers(busy)[0]["status"] == "applied"
    assert texts(root) == MOVED


def test_several_emacsen_share_one_home(start, tmp_path):
    root = plant(tmp_path)
    work = """(dotimes (n 15)
                (org-agent-with-home-lock
                  (let ((count (or (org-agent-home-read "home:memory/count.org") "")))
                    (org-agent-home-write "home:memory/count.org" (concat count "x"))))
                (crash-print (crash-apply (format "{0}-%d" n)
                                          `((insert "in.org" :title ,(format "{0}-%d" n))))))"""
    processes = {name: start(use(root), work.format(name)) for name in "abc"}
    applied = [
        f"{name}-{number}"
        for name, process in processes.items()
        for number, result in enumerate(answers(process))
        if result["status"] == "applied"
    ]
    assert applied
    assert (root / "home/memory/count.org").read_text() == "x" * 45
    added = texts(root)["in.org"].removeprefix(BEFORE["in.org"]).splitlines()
    assert sorted(added) == sorted(f"* {title}" for title in applied)
    entries = journal(root).split("\n* ")[1:]
    assert all(entry.count("- Result :: ") == 1 for entry in entries)
    assert sum("- Result :: applied" in entry for entry in entries) == len(applied)
