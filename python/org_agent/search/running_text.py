"""Tell an entry's running text, where a link may be written, from all else in it."""

import re

from org_agent.search.content import STAMP
from org_agent.store import Entry
from org_agent.store.details import BRACKET_LINK, CODE, blanked
from org_agent.store.syntax import split_tags

# What stands for a part of a line, and for a whole line with its end.
INLINE, WHOLE_LINE = "\0", "\1"

_OPENER = re.compile(r"#\+begin(_\S+|:)|\\begin(\{[\w*]+\})|:[-\w]+:$")
_NO_TEXT = re.compile(r"[#:](?: |$)|#\+\S|(?:scheduled|deadline|closed|clock):|&?%%\(|-{5,}$")
_OBJECT = re.compile(
    "|".join(
        (
            f"(?s:{BRACKET_LINK.pattern})",
            CODE.pattern,
            r"<[A-Za-z][-+\w]{0,30}:[^<>\n]{1,2000}>|\b[A-Za-z][-+\w]{0,30}:[^\s\[\]]+",
            STAMP.pattern,
            r"\[(?:fn|cite[/\w]{0,30}):[^\]\n]{0,500}\]",
            r"<<[^<>\n]{1,200}>>|\{\{\{.{1,500}?\}\}\}|@@.{1,500}?@@",
            r"\b(?:src|call)_[^\s\[{(]{1,80}(?:\[[^\]\n]{0,500}\])?[{(].{0,500}?[})]",
            r"\\[(\[].{1,500}?\\[)\]]|(?<!\w)\$[^\s$](?:[^$\n]{0,200}[^\s$])?\$(?!\w)",
        )
    )
)


def running_text(entry: Entry) -> str:
    """Return the entry's text with filler for all but its title and prose, each at its place.

    That leaves out links, code, blocks, drawers, comments, keywords, timestamps and formulas.
    """
    lines = re.findall(r"[^\n]*\n|[^\n]+", entry.text)
    bare = [line.strip().lower() for line in lines]
    last = {line: number for number, line in enumerate(bare)}
    closer = ""
    for number in range(bool(entry.level), len(lines)):
        line, inside = bare[number], bool(closer)
        if closer:
            closer = "" if line == closer else closer
        elif opener := _OPENER.match(line):
            block, latex = opener.groups()
            end = f"#+end{block}" if block else f"\\end{latex}" if latex else ":end:"
            closer = end if last.get(end, -1) > number else ""
        if inside or closer or _NO_TEXT.match(line):
            lines[number] = WHOLE_LINE * len(lines[number])
    if entry.level:
        start = title_start(entry)
        lines[0] = (WHOLE_LINE * start + entry.title).ljust(len(lines[0]), WHOLE_LINE)
    # Code may start a line, so the patterns must see the ends of the lines before it.
    text = "".join(lines)
    found = blanked(text.replace(WHOLE_LINE, "\n"), _OBJECT)
    return re.sub("[^\1]+", lambda run: found[run.start() : run.end()], text)


def title_start(entry: Entry) -> int:
    """Return where the title stands in the text of a heading."""
    return len(split_tags(entry.text.partition("\n")[0])[0]) - len(entry.title)
