"""Tell an entry's own words from those that it may quote of another, perhaps private, entry."""

import re

# A link's words are often its target's title, and a clock table copies headings.
LINK = re.compile(
    r"\[\[(?:[^\[\]\\]|\\.)+\](?:\[(?s:.{1,1000}?)\])?\]|\b(?:id|file|denote):[^\s\]>]+"
)
GENERATED = re.compile(r"(?im)^[ \t]*#\+begin:.*(?:\n(?![ \t]*#\+(?:begin|end):).*)*")

# Every entry is split, and these tests are far quicker than the patterns above.
_MAY_LINK = re.compile(r"\[\[(?!https?://)"), re.compile(r":(?:(?<=id:)|(?<=file:)|(?<=denote:))")
_MAY_BE_GENERATED = re.compile(r"#\+(?i:begin):")


def split_quotations(text: str) -> tuple[str, str]:
    """Return the text without its generated blocks and its links, except to the web; and those."""
    quoted: list[str] = []

    def take(found: re.Match[str]) -> str:
        if found[0].startswith(("[[http://", "[[https://")):
            return found[0]
        quoted.append(found[0])
        return " "

    if _MAY_BE_GENERATED.search(text):
        text = GENERATED.sub(take, text)
    if _MAY_LINK[0].search(text) or _MAY_LINK[1].search(text):
        text = LINK.sub(take, text)
    return text, "\n".join(quoted)
