"""Make the excerpt of an entry: the start of its title and body, without Org's metadata.

An entry keeps its excerpt when it is scheduled, clocked, tagged, finished or moved, so none
of these costs an embedding, and a fresh capture compares fairly with an old entry.
"""

from __future__ import annotations

import hashlib
import re
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from org_agent.store import Entry

EXCERPT_LENGTH = 1200
PASSAGE_LENGTH = 400
_ERRAND_LENGTH = 80
# A long logbook may stand between a title and its first sentence.
_READ_LENGTH = 40_000

_BOOKKEEPING = re.compile(
    r"^[ \t]*(?::[\w+-]+:|#\+|CLOSED:|SCHEDULED:|DEADLINE:|CLOCK:|- State ).*", re.MULTILINE
)
STAMP = re.compile(r"[\[<]\d{4}-\d\d-\d\d[^\]>\n]{0,60}[\]>]")
_STAMP_OR_COOKIE = re.compile(STAMP.pattern + r"|\[\d*(?:%|/\d*)\]")
_ARMOUR = "-----BEGIN PGP MESSAGE-----"
_DESCRIBED_LINK = re.compile(r"\[\[[^\[\]]*\]\[([^\[\]]*)\]\]")
URL = re.compile(r"https?://(?:www\.)?([^\s/\[\]<>()\"]+)([^\s\[\]<>\"]*)")
# To a model, "Order brake pads by Friday" is more like "Order compost" than like a bicycle.
_ERRAND = re.compile(
    r"^(?:order|buy|get|call|email|ask|check|find|pick up|look (?:for|into|up)) (?=\S)"
    r"|(?<=\S) (?:(?:by|on|before|until|next|this) )*"
    r"(?:today|tonight|tomorrow|(?:mon|tues|wednes|thurs|fri|satur|sun)day)\b",
    re.IGNORECASE,
)
_URL_WORD = re.compile(r"(?<![^\W_])[^\W\d_]{2,}(?![^\W_])")


def text_hash(entry: Entry) -> int:
    """Return a quick hash, good in this process, of all that a heading's excerpt depends on."""
    return hash((entry.text, entry.title, entry.encrypted))


def excerpt_of(text: str) -> str:
    """Return the start of a title and its body, on one line."""
    title, _, body = text[:_READ_LENGTH].partition(_ARMOUR)[0].strip().partition("\n")
    excerpt = f"{title} {_BOOKKEEPING.sub('', body)}"[: 4 * EXCERPT_LENGTH]
    return " ".join(_STAMP_OR_COOKIE.sub("", excerpt).split())[:EXCERPT_LENGTH]


def entry_excerpt(entry: Entry) -> str:
    """Return the excerpt of an entry, which is empty if it is encrypted."""
    if entry.encrypted:
        return ""
    # Not `entry.body`, which would make every entry parse and keep its properties.
    below = entry.text.partition("\n")[2] if entry.level else entry.text
    return excerpt_of(f"{entry.title}\n{below[:_READ_LENGTH]}")


def passage(excerpt: str) -> str:
    """Return the part of an excerpt that is embedded: its start, with addresses as words."""
    excerpt = _DESCRIBED_LINK.sub(r"\1", excerpt)
    excerpt = URL.sub(lambda url: " ".join([url[1], *_URL_WORD.findall(url[2])]), excerpt)
    excerpt = excerpt.replace("[[", "").replace("]]", "")[:PASSAGE_LENGTH].strip()
    return _ERRAND.sub("", excerpt[:_ERRAND_LENGTH]) + excerpt[_ERRAND_LENGTH:]


def fingerprint(text: str) -> int:
    """Return a signed 64-bit hash that is the same in every process; 0 for no text."""
    if not text:
        return 0
    digest = hashlib.blake2b(text.encode("utf-8", "replace"), digest_size=8).digest()
    return int.from_bytes(digest, "little", signed=True)
