"""The manual's examples work, and its reference is the interface.

python tests/skills/test_manual_examples.py     # writes the reference anew
"""

import ast
import re
from pathlib import Path
from textwrap import fill

from org_agent.core.signals import KINDS
from org_agent.skills.authoring.functions import AuthoringFunctions
from org_agent.skills.authoring.testing import Judgement, Result
from org_agent.skills.effects import Effects
from org_agent.skills.privacy_filter import EntryView
from org_agent.skills.queries.view import OrgView
from org_agent.skills.rules import PlanView
from org_agent.skills.typecheck import stubs

DOCS = Path(__file__).parents[2] / "docs"
REFERENCE = DOCS / "skill-reference.org"
MARK = "# The rest is made from the code by tests/skills/test_manual_examples.py.\n"
TITLES = {"Org": "=org=", "Model": "=model=", "Event": "=event=", "Plan": "=plan="}
MEANINGS = {
    "type": " (the template's, such as entry)",
    "origin": " (the entry where the user was)",
    "clocked": " (the entry on the clock)",
    "late": " (it was found at a start, and may be old)",
    "history": " (JSON text: each earlier question and answer, the latest first)",
    "region": " (its text)",
    "instruction": " (true if it is one)",
    "earlier": " (the query of the turn before)",
    "last_run": " (ISO text)",
    "tags": " (with spaces between)",
    "words": " (those that the rule is to look for, or None to be told the likely ones)",
}


def example(*names, page="skills.org"):
    text = (DOCS / page).read_text("utf-8")
    blocks = (
        re.search(rf"(?ms)^#\+NAME: {name}\n.*?\n(.*?)^#\+end_src", text)[1] for name in names
    )
    return re.sub(r"(?m)^,", "", "".join(blocks))


def test_the_ten_minutes_go_as_the_manual_says(start):
    file = "home:skills/calls.org"
    agent = start("policy", {"inbox.org": "* Call the plumber\n", file: example("calls-1")})
    agent.send("capture", "Call the plumber")
    assert ":phone:" in agent.text("inbox.org")
    agent.write(file, example("calls-1").replace(".title", ".titl"))
    agent.kernel.snapshot()
    assert "calls.org:10: " in agent.notices.pop()
    agent.write(file, example("calls-1", "calls-2", "calls-3"))
    agent.write("home:skills/effort.org", example("effort"))
    target = {"file": "inbox.org", "olp": ["Call the plumber"]}
    outcome = agent.apply({"op": "schedule", "target": target, "date": "2031-03-08"})
    assert outcome.reasons == ("Nobody answers on that day (calls)",)
    assert [len(agent.kernel.library.skills[x].skill.tests) for x in ("calls", "effort")] == [2, 1]
    assert agent.notices == []


def test_the_manuals_list_is_swept_and_a_wrong_shape_is_named(start):
    file, text = "home:skills/estimates.org", example("estimates", page="sweep.org")
    agent = start("policy", {"a.org": "* TODO Call\n* DONE Pay\n", file: text})
    (item,) = agent.send("sweep", name="estimates").answers[0]["items"]
    assert agent.apply(*item["fixes"][1]["edits"]).status == "applied"
    assert agent.entry("Call").properties == {"EFFORT": "1:00"}
    agent.write(file, text.replace('"label"', '"title"').replace('Effort=""', ""))
    (failure,) = agent.send("sweep", name="estimates").failures
    assert "estimates.org:" in failure and "['fixes'][0]['label']: Field required" in failure


def members(body):
    """Each function and attribute, as its name, how it is written, and its docstring."""
    for node, after in zip(body, [*body[1:], None], strict=True):
        if isinstance(node, ast.FunctionDef) and not node.name.startswith("_"):
            for argument in ast.walk(node.args):
                if isinstance(argument, ast.arg):
                    argument.annotation = None
            written = re.sub(r"^self(, )?", "", ast.unparse(node.args))
            yield node.name, f"{node.name}({written})", ast.get_docstring(node)
        elif isinstance(node, ast.AnnAssign) and isinstance(after, ast.Expr):
            yield node.target.id, ast.unparse(node).replace("_dt.", ""), after.value.value


def prose(text, indent=""):
    pieces = re.split(r"\n\s*\n|\n\s*(?=- )", re.sub(r"`([^`]+)`", r"~\1~", text))
    wrap = {"width": 96, "break_on_hyphens": False, "break_long_words": False}
    return "".join(
        fill(
            " ".join(x.split()),
            initial_indent=indent,
            subsequent_indent=indent + "  " * x.strip().startswith("- "),
            **wrap,
        )
        + "\n"
        for x in pieces
    )


def listing(body):
    return "".join(f"- ~{written}~ ::\n{prose(text, '  ')}" for _, written, text in members(body))


def reference():
    text = "\n* Signals\n\n"
    text += (
        "Each has =kind=, =time=, =entry= and =private=, and these fields, which may be None.\n\n"
    )
    for name, kind in KINDS.items():
        fields = ", ".join(f"={x}={MEANINGS.get(x, '')}" for x in kind.fields)
        text += f"- ={name}= ::\n" + prose(kind.when + f" Fields: {fields}." * bool(fields), "  ")
    module = ast.parse(stubs())
    text += f"\n* Functions\n\n{listing(module.body)}"
    for node in module.body:
        if isinstance(node, ast.ClassDef) and (listed := listing(node.body)):
            title = TITLES.get(node.name, node.name)
            text += f"\n* {title}\n\n{prose(ast.get_docstring(node))}\n{listed}"
    return text


def test_the_template_and_its_use_work(start):
    files = {
        "inbox.org": "* Ring Ann\n* Bring milk\n",
        "home:skills/estimate.org": example("template"),
        "home:skills/calls.org": example("template-use"),
    }
    agent = start("policy", files)
    assert not agent.send("capture", "Bring milk").outcomes
    agent.send("capture", "Ring Ann")
    assert agent.entry("Ring Ann").properties == {"EFFORT": "0:10"}


def test_the_reference_is_the_interface():
    assert REFERENCE.read_text("utf-8").partition(MARK)[2] == reference(), __doc__


def test_the_stubs_name_what_a_run_is_given():
    body = ast.parse(stubs()).body
    classes = {x.name: {y[0] for y in members(x.body)} for x in body if isinstance(x, ast.ClassDef)}
    assert classes["Entry"] == {*EntryView._SHAPE, *EntryView.LAZY, *EntryView.METHODS}
    views = {"Org": OrgView, "Plan": PlanView, "Result": Result, "Judgement": Judgement}
    for name, kind in views.items():
        assert classes[name] == {*kind.EAGER, *kind.LAZY, *kind.METHODS}
    granted = {name for name in vars(AuthoringFunctions) if name[0] != "_"} - {"functions"}
    elsewhere = {
        "allow",
        "ask",
        "deny",
        "digest",
        "given",
        "user_places",
        "progress",
        "proposals",
        "settings",
        "run",
        "judge",
        "configure",
    }
    given = {*Effects(None, None).functions(), *granted, *elsewhere}
    assert {name for name, _, _ in members(body)} == given


if __name__ == "__main__":
    REFERENCE.write_text(
        REFERENCE.read_text("utf-8").partition(MARK)[0] + MARK + reference(), "utf-8"
    )
