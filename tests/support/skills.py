"""The texts of small skills."""

from textwrap import dedent, indent


def skill(body, on="capture", may="", *, top="", more="", test=""):
    """One handler, whose body starts on line 8 if there is no `top`."""
    head = "def verify(plan, org):" if on == "plan" else "def propose(event, org):"
    code = indent(dedent(body).strip("\n"), "    ")
    text = f"{top}* Handler\n:PROPERTIES:\n:ON: {on}\n:MAY: {may}\n{more}:END:\n"
    text += f"#+begin_src python\n{head}\n{code}\n#+end_src\n"
    if test:
        text += "* It works :test:\n#+begin_src org :file inbox.org\n,* Sample\n#+end_src\n"
        text += f"#+begin_src python\n(sample,) = org.match('LEVEL=1')\n{test}\n#+end_src\n"
    return text


def tagging(tag, **options):
    edit = f'{{"op": "set_tags", "target": event.entry, "add": ["{tag}"]}}'
    return skill(f"return [{edit}]", may="set_tags", **options)


def saying(word, **options):
    return skill(f'answer("{word}")', **options)
