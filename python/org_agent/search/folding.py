"""Give a text its one normal spelling, by which the ways to write a word find each other.

The result is in lower case, and has no accents and no punctuation beyond ASCII. An emoji is a
word, and so is each character of a script without spaces. Lines stay as they are.
"""

import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache

_WORD = re.compile(r"[0-9a-z\x80-\U0010ffff]+")
_NOT_ASCII = re.compile(r"[^\0-\x7f]+")
# Accents, and the optional vowel points of Hebrew and Arabic.  Other marks are part of a letter.
_ACCENTS = "\u0300-\u036f\u0591-\u05bd\u05c1\u05c2\u0610-\u061a\u064b-\u065f\u0670\u06d6-\u06ed"
# The soft hyphen, Arabic's tatweel, joiners and non-joiners, variation selectors and skin tones.
_SHAPING = "\xad\u0640\u200c\u200d\u2060\ufe00-\ufe0f\U0001f3fb-\U0001f3ff\U000e0100-\U000e01ef"
_IGNORED = re.compile(f"[{_ACCENTS}{_SHAPING}]")
_UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005\u3040-\u30ff\u3400-\u9fff\uac00-\ud7a3"
    "\U00020000-\U000323af"
)
UNSPACED = re.compile(f"[{_UNSPACED}]")
# Whole blocks, so that an emoji which is newer than this Python is one too.
_PICTURES = (
    "\xa9\xae\u203c\u2049\u2122\u2139\u2194-\u2199\u21a9\u21aa\u231a\u231b\u2328\u23cf-\u23ff"
    "\u25aa-\u266e\u2670-\u2767\u2794-\u27bf\u2934\u2935\u2b05-\u2b55\u3030\u303d"
    "\U0001f000-\U0001f3fa\U0001f400-\U0001faff"
)
# A country's flag is two letters, and a region's is a black flag with tags. The parts of any other
# sequence are words in a row, so a runner finds the woman who runs.
_EMOJI = re.compile(f"([\U0001f1e6-\U0001f1ff]{{2}}|[{_PICTURES}][\U000e0020-\U000e007f]*)")
_APOSTROPHES = "`\xb4\u02b9\u02bb\u02bc\u02bd\u02be\u02bf\u2018\u2019\u201b\u2032\ua78c\uff07"
_SHARP, _PLUSES = "\u266f", "\u29fa"
_SIGNS = str.maketrans(dict.fromkeys(_APOSTROPHES, "'") | {_SHARP: "#", _PLUSES: "++"})
_LETTERS = str.maketrans(
    {"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe", "\u20e3": "\u20e3 "}
    # Alef, yeh, kaf and heh, in the forms of Arabic, Persian and Urdu. Teh marbuta is a heh.
    | dict.fromkeys("\u0671\u0672\u0673", "\u0627")
    | dict.fromkeys("\u0649\u06cc\u06d2", "\u064a")
    | dict.fromkeys("\u06a9\u06aa", "\u0643")
    | dict.fromkeys("\u0629\u06be\u06c1\u06c3\u06d5", "\u0647")
)

# Each pattern starts with its sign and then looks back, as that is many times quicker.
_ALONE = r"(?<![^\W_])"
# An apostrophe parts two words, as in "l'été" and "Ann's", except where it is a letter: between
# vowels as in Hawaiian, but for French "qu'", and before the soft vowels of Ukrainian.
_AS_LETTER = re.compile(r"'(?:(?<=[aeiou]')(?<!qu')(?=[aeiou])|(?<=[а-џґ]')(?=[еєіюя]))")
# The index takes no ASCII sign for part of a word, so C# and C++ get signs beyond it.
_WITH_SHARP = re.compile(rf"#(?<={_ALONE}[a-z]#)")
_WITH_PLUSES = re.compile(rf"\+\+(?<={_ALONE}[a-z]\+\+)")
_DOT_NET = re.compile(r"\.net\b(?:(?<![\w*}\])]\.net)|(?<=\b(?:asp|ado)\.net)|(?<=\bvb\.net))")
# Persian writes the verb's prefix "mi" and the plural "ha" joined, with a non-joiner or apart.
_ARABIC = re.compile("[\u0621-\u06d3]")
_PREFIX = r"\b\u0646?\u0645[\u0649\u064a\u06cc]"
_PREFIX_APART = re.compile(rf"({_PREFIX}) (?={_ARABIC.pattern})")
_BEFORE_PLURAL = re.compile(rf"(?<={_ARABIC.pattern}{{2}})(?=\u0647\u0627\u064a{{0,2}}\b)")

_PUNCTUATION = r"\0-/:-@\[-`{-\xb1\xb4\xb6-\xb8\xbb\xbf\u060c\u2000-\u206f\u3000-\u3004"
_LETTERS_IN_A_ROW = f"[^{_PUNCTUATION}{_UNSPACED}{_PICTURES}]+"
# What folds to whole words on its own. It is slow to compile, and most commands never need it.
_WRITTEN = (
    rf"(?:{_EMOJI.pattern}|[{_UNSPACED}])[{_SHAPING}]*"
    rf"|(?i:(?:\b(?:asp|ado|vb)|(?<!\w))\.net\b)"
    rf"|(?:{_PREFIX} )?{_LETTERS_IN_A_ROW}(?:['{_APOSTROPHES}{_SHAPING}]{_LETTERS_IN_A_ROW})*"
    r"(?:(?<![A-Za-z]{2})(?:#|\+\+))?"
)

_COMMON = """a about after again all also an and any are as at be before but by can could do for
from get has have how i if in into is it its just me more my new next no not of off on or our out
should so some than that the their them then there these they this to up was we what when where
which who why will with would you your
add arrange ask book bring buy call cancel change check collect email find finish fix follow
go look make order pick plan prepare put remember renew replace reply review schedule see
send set sort start take tell think try update use write
today tomorrow tonight morning evening week month monday tuesday wednesday thursday friday
saturday sunday"""
# The English words that name no subject.
COMMON_WORDS = frozenset(_COMMON.split())


def fold(text: str) -> str:
    """Return the text in its normal spelling. Folding that again changes none of its words."""
    if not text.isascii():
        text = _NOT_ASCII.sub(lambda run: _fold_run(run[0]), text)
        if not text.isascii() and _ARABIC.search(text):
            text = _BEFORE_PLURAL.sub(" ", join_affixes(text))
    text = text.lower().replace("`", "'")
    if "'" in text:
        text = _AS_LETTER.sub("", text)
    if "#" in text:
        text = _WITH_SHARP.sub(f"{_SHARP} ", text)
    if "+" in text:
        text = _WITH_PLUSES.sub(f"{_PLUSES} ", text)
    return _DOT_NET.sub(" dotnet", text) if ".net" in text else text


def join_affixes(text: str) -> str:
    """Return the text without the spaces that stand within a word."""
    return _PREFIX_APART.sub(r"\1", text)


def words(text: str) -> list[str]:
    """Return the words of a text, each in its normal spelling."""
    return _WORD.findall(fold(text))


def placed_words(text: str) -> Iterator[tuple[str, int, int]]:
    """Yield each word in its normal spelling, with the start and end of what it was written as."""
    for written in re.finditer(_WRITTEN, text):
        for word in _words_of(written[0]):
            yield word, *written.span()


_words_of = lru_cache(maxsize=4096)(words)


@lru_cache(maxsize=16384)
def _fold_run(run: str) -> str:
    parts = _EMOJI.split(run)
    return " ".join(part if odd % 2 else _fold_letters(part) for odd, part in enumerate(parts))


def _fold_letters(run: str) -> str:
    # Before the decomposition, which makes a space of ´, and after it, which makes an ʼ of ŉ.
    bare = _IGNORED.sub("", unicodedata.normalize("NFKD", run.translate(_SIGNS)).casefold())
    letters = unicodedata.normalize("NFC", bare).translate(_SIGNS).translate(_LETTERS)
    return UNSPACED.sub(r" \g<0> ", "".join(map(_fold_character, letters)))


def _fold_character(character: str) -> str:
    kind = unicodedata.category(character)
    if kind == "Nd":
        return str(unicodedata.decimal(character))
    return character if kind[0] in "LNM" or character in "'#+." else " "
