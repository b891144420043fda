"""Tell an entry's own words from those that it may quote of another, perhaps private, entry."""

import re

# A link's words are often its target's title, and a clock table copies headings.
LINK = re.compile(
    r"\[\[(?:[^\[\]\\]|\\.)+\](?:\[(?s:.{1,1000}?)\])?\]|\b(?:id|file|denote):[^\s\]>]+"
)
GENERATED = re.compile(r"(?im)^[ \t]*#\+begin:.*(?:\n(?![ \t]*#\+(?:begin|end):).*)*")

_MAY_LINK = re.compile(r"\[\[(?!https?://)")
_MAY_BE_GENERATED = re.compile(r"#\+(?i:begin):")


def split_quotations(text: str) -> tuple[str, str]:
    """Return the text without its generated blocks and its links, except to the web; and those."""
    # Every entry is split, and these tests are far quicker than the patterns.
    generated = "#" in text and _MAY_BE_GENERATED.search(text)
    links = ("[" in text and _MAY_LINK.search(text)) or (
        ":" in text and ("id:" in text or "file:" in text or "denote:" in text)
    )
    if not (generated or links):
        return text, ""
    quoted: list[str] = []

    def take(found: re.Match[str]) -> str:
        if found[0].startswith(("[[http://", "[[https://")):
            return found[0]
        quoted.append(found[0])
        return " "

    own = GENERATED.sub(take, text) if generated else text
    return LINK.sub(take, own) if links else own, "\n".join(quoted)
