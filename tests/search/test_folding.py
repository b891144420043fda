"""The ways to write a word find each other, and other words stay apart."""

import pytest

from org_agent.search.folding import fold, placed_words, words
from org_agent.search.passages import Marker
from org_agent.search.query import Fit, read_terms
from org_agent.search.words import WordIndex
from store.oracle import holding

ALIKE = [
    ("м'яч", "м’яч", "мʼяч", "м`яч", "М‘ЯЧ", "мяч"),
    ("під'їзд", "підʼїзд"),
    ("Hawaiʻi", "Hawai'i", "Hawai‘i", "Hawai’i", "Hawai`i", "Hawaii"),
    ("Kāneʻohe", "Kane'ohe", "kaneohe"),
    ("ʻohana", "'ohana", "ohana"),
    ("don't", "don’t", "donʼt", "don´t"),
    ("l'été", "l’été", "L'ETE"),
    ("كتاب", "كتـــاب", "کتاب", "كِتَاب", "ﻛﺘﺎﺏ"),
    ("علي", "علی", "على"),
    ("أحمد", "احمد", "إحمد", "ٱحمد"),
    ("مدرسة", "مدرسه"),
    ("خانۀ", "خانهٔ", "خانه"),
    ("می\u200cخواهم", "میخواهم", "می خواهم", "مي خواهم"),
    ("درخت\u200cها", "درختها", "درخت ها"),
    ("٢٠٣١", "۲۰۳۱", "2031", "２０３１"),
    ("C#", "c#", "C♯", "Ｃ＃"),
    ("C++", "c++", "Ｃ＋＋"),
    ("F#",),
    ("C",),
    (".NET", ".net", "dotnet"),
    ("👍", "👍🏽", "👍🏿"),
    ("❤", "❤\ufe0f"),
    ("👩\u200d💻", "👩🏾\u200d💻"),
    ("🇺🇸",),
    ("🇸🇪",),
    ("🏴\U000e0067\U000e0062\U000e0073\U000e0063\U000e0074\U000e007f",),
    ("🏴\U000e0067\U000e0062\U000e0077\U000e006c\U000e0073\U000e007f",),
    ("\U0001fae9",),
]


@pytest.fixture(scope="module")
def index():
    headings = (f"* ({spelling})\n" for group in ALIKE for spelling in group)
    return WordIndex(holding({"a.org": "".join(headings)}))


@pytest.mark.parametrize("group", ALIKE, ids=lambda group: ascii(group[0]))
def test_each_spelling_finds_and_marks_the_others_and_no_more(index, group):
    for typed in group:
        terms = read_terms(typed)
        found = [hit.entry.title for hit in index.hits(terms, 99) if hit.fit is Fit.EXACT]
        assert sorted(found) == sorted(f"({spelling})" for spelling in group)
        for spelling in group:
            marked = "".join(Marker(terms).mark(f"so {spelling}, then").pieces()[1::2])
            assert words(marked) == words(spelling)


@pytest.mark.parametrize(
    ("text", "normal"),
    [
        ("Ann's l'été qu'il dell'arte", "ann s l ete qu il dell arte"),
        ("д'Артаньян", "д артаньян"),
        ("C++17, g++ and notepad++", "c⧺ 17 g⧺ and notepad"),
        ("C/C++ [#A] issue#4 用C#写", "c c⧺ a issue 4 用 c♯ 写"),
        ("ASP.NET on example.net, .network", "asp dotnet on example net network"),
        ("done🎉🇺🇸🇪🇸Foo™", "done 🎉 🇺🇸 🇪🇸 foo ™"),
        ("🏃🏽\u200d♀\ufe0f", "🏃 ♀"),
        ("├── a → b", "a b"),
    ],
)
def test_where_words_are_parted(text, normal):
    assert words(text) == normal.split()
    assert [word for word, _, _ in placed_words(text)] == normal.split()


def test_folding_keeps_the_lines():
    text = "می\nخواهم\nها\u2028\x85\r\nc#\n.net\n'\n👍\n"
    assert fold(text).count("\n") == text.count("\n")
