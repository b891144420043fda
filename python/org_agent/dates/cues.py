"""What the words around a phrase make of it: a plan, a deadline, or only a mention.

Each pattern looks at a window of fixed size beside the phrase.
"""

import re
from enum import Enum

from org_agent.dates.phrases import Phrase, names_day
from org_agent.dates.pieces import FULL_WEEKDAY
from org_agent.dates.prose import Prose

_WINDOW = 100


class Role(Enum):
    SCHEDULED = "scheduled"
    DEADLINE = "deadline"


_HEDGE = r"(?: (?:on|at|is|by|for|about|around|early|late|later|sometime))*[:,]? ?[(@-]? ?$"
_START = (
    r"\b(?:(?:not|n't|wait|hold|hold off|postpone|defer|delay|snooze|put off|leave)\b[^,;]{0,40}"
    r"\b(?:until|till|til)|not before|no (?:earlier|sooner) than"
    r"|(?:come|stop|drop|swing|pop|go|pass|call)(?:s|ing|ping)? by(?= on| at)"
    r"|(?:come|stop|drop|swing|pop)(?:s|ing|ping)? by"
    rf"|start(?:s|ing)?(?: from)?|beginning|as of){_HEDGE}"
)
_DUE = (
    r"\b(?:by|due(?: date| back| in)?|before|until|till|til|deadline|no later than|not later than"
    rf"|ahead of|prior to|expir(?:es?|ing|y)|closes|(?:runs|run) out|dl){_HEDGE}"
    r"|\b(?:deadline|due date) (?:for|of|to) [^,;]{1,50}(?: is|:)(?: on)? $"
)
_DUE_AFTER = r",? \(?(?:at the latest|latest|deadline|is the deadline|or (?:earlier|sooner))\b"
_LEAD = r"(?:\b(?:on|at|for|from|around)|@) ?$"
_MENTION = (
    r"\b(?:since|after|of|about|re|regarding|dated|except|not|than|like|per|last|was|were|born"
    r"|the|a|an|my|our|your|his|her|their|its|any|some|no|every|each|all|called|named|version"
    r"|as of)(?: on)? $|\b(?:not|except|never) (?:on|at) $|\w-$"
)
_NAMED_DAY = (
    r"\b(?:black|good|cyber|easter|palm|ash|shrove|maundy|holy|bloody|super|fat|casual|taco"
    r"|patch|ruby|blue|freaky|manic|giving|throwback|meatless|mothering|man|girl) $"
)
_TITLE_WORD = r"\b(?:usa|psychology|history|of|daily|the) $"
_PAST_VERB = (
    r"(?:[a-z]{2,}(?<!e)ed|was|were|had|did|went|met|saw|spoke|said|told|sent|got|bought|paid|came"
    r"|took|gave|made|wrote|ran|left|found|lost|broke|began|heard|felt|ate|slept|woke|won|forgot"
    r"|learnt|spent|built|sold|drove|flew|fell|rang|thought|brought|caught|lent|kept|died)"
)
_PAST = (
    rf"(?:^\W*(?:just |finally |already )?|\b(?:i|we|he|she|they|you|it|who|that|what) "
    rf"(?:just |finally |already |last )?){_PAST_VERB}\b"
    r"|\b(?:was|were|had|did|didn't|wasn't|went|met|saw|spoke|came|took|gave|wrote|broke|began"
    r"|happened|arrived|died|crashed|failed)\b"
    rf"|\b{_PAST_VERB}(?: me| us| up| out)?(?: on| at| in)? $"
)
_FUTURE = (
    r"(?:'ll|\b(?:will|would|shall|should|must|needs?|to|for|is|are|be|get|have|has|scheduled"
    r"|planned|booked|expected|needed|required|wanted|confirmed|closed|reserved|promised|agreed"
    r"|bed|shed|red))\b"
)
_SOURCE = (
    r"\b(?:notes?|minutes|e-?mails?|mail|messages?|letters?|invoices?|receipts?|photos?|logs?"
    r"|slides|recording|feedback|results|data|report|backup|leftovers|ideas?|items|call|meeting"
    r"|statement|bill|article|episode|thoughts|takeaways|actions|pictures|video|homework) from $"
)
_DURATION = (
    r"\b(?:learn|built?|runs?|done|takes?|doubles?|how|can|could|times|once|twice|explained"
    r"|world|rome|yourself|\d+[a-z]*)\b"
)
_MEDIA = r"\b(?:video|podcast|episode|recording|clip|talk|track|song|timestamp|minute|mark)\b"


def _ends(pattern: str, text: str) -> bool:
    return re.search(pattern, text) is not None


def clause_before(text: str, at: int) -> str:
    return re.split(r"[\n;!?]|\. |, (?=\w+ )| - ", text[max(0, at - _WINDOW) : at])[-1]


def role_of(phrase: Phrase, prose: Prose) -> Role | None:
    """Return what the writer means by `phrase`, or None if they only mention it."""
    text, piece = prose.text, phrase.piece
    before = clause_before(text, phrase.start)
    words = text[phrase.start : phrase.end]
    after = text[phrase.end : phrase.end + _WINDOW].partition("\n")[0]
    start = _ends(_START, before)
    due = not start and (_ends(_DUE, before) or re.match(_DUE_AFTER, after) is not None)
    led = start or due or _ends(_LEAD, before)
    if piece.void or (piece.weak and not led):
        return None
    if re.match(r"'s?(?!\w)|-[a-z]", after) and not (due and after.startswith("'s ")):
        return None
    if not (start or due) and _ends(_MENTION, before) and not piece.repeat:
        return None
    if _ends(_SOURCE, before) and not re.match(" ?(?:-|to |until )", after) and not piece.clock:
        return None
    if not led and _is_name(phrase, prose, before, after):
        return None
    if words.startswith("in ") and not due and _ends(_DURATION, before):
        return None
    if not names_day(piece) and piece.weak and _ends(_MEDIA, before):
        return None
    if not piece.ahead and _is_past(before, after, due or piece.due):
        return None
    return Role.DEADLINE if due or (piece.due and not start) else Role.SCHEDULED


def _is_name(phrase: Phrase, prose: Prose, before: str, after: str) -> bool:
    """Tell "Black Friday", "Sunday Times" and "USA Today" from days."""
    words = prose.text[phrase.start : phrase.end]
    if re.match(FULL_WEEKDAY, words) and _ends(_NAMED_DAY, before):
        return True
    if not re.fullmatch(rf"(?:{FULL_WEEKDAY}|today|tomorrow|tonight)(?: night| morning)?", words):
        return False
    if re.match(r" (?:is|was|never|i learn(?:ed|t))\b", after):
        return True
    if not prose.written(phrase.start, phrase.end)[0].isupper():
        return False
    following = prose.written(phrase.end, phrase.end + len(after[:3]))
    return bool(re.fullmatch(" [A-Z][a-z]", following)) or _ends(_TITLE_WORD, before)


def _is_past(before: str, after: str, due: bool) -> bool:
    if re.match(rf",? (?:i|we|he|she|they|it) (?:just |finally )?{_PAST_VERB}\b", after):
        return True
    if due:
        return _ends(r"\b(?:was|were|had)(?: \w+)?(?: due| by| until)(?: on)? $", before)
    past = [*re.finditer(_PAST, before)]
    if not past:
        return False
    # A word of intent from the verb on turns the sentence forward: "Ann said she will come".
    scope = before if past[-1].end() == len(before) else before[past[-1].start() :]
    if re.search(rf"\b(?:i|we|he|she|they|you|that) {_PAST_VERB}(?: \w+)?(?: on| at)? $", before):
        scope = before[past[-1].start() :]
    return not _ends(_FUTURE, scope)
