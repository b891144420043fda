"""A search that someone types: unfinished words, typos, passages, and what stays private."""

import pytest

from org_agent.search.lookup import look_up
from org_agent.search.meaning import Meaning
from org_agent.search.passages import LENGTH, Marker
from org_agent.search.query import read_terms
from org_agent.search.stemming import stems_of
from org_agent.search.words import WordIndex
from org_agent.skills.privacy_filter import PrivacyFilter
from org_agent.skills.queries.likeness import _visible
from store.oracle import holding

NOTES = """\
* Configuration of the keyboard
* Weekly meeting
* Business plan
* Build a shed
* Bike
* Bikeshed colours
* Things I like
* I don't know
* Купити молоко
* Invoice 20417
* Use org-mode
"""


def meaning_of(text):
    store = holding({"n.org": text})
    return Meaning(store, WordIndex(store), None, "none", models=None, notify=print, progress=print)


def titles(text, notes=NOTES, **options):
    return [entry.title for entry in look_up(meaning_of(notes), text, 20, **options).entries]


@pytest.mark.parametrize(
    ("typed", "title"),
    [
        *((it, "Weekly meeting") for it in ("meting", "meeeting", "meetibg", "meetign", "emeting")),
        ("wekly meetnig", "Weekly meeting"),
        ("weeklymeeting", "Weekly meeting"),
        ("what about the keybaord", "Configuration of the keyboard"),
        ("dont", "I don't know"),
        ("малоко", "Купити молоко"),
        ("org-mdoe", "Use org-mode"),
        ("bke", "Bike"),
        ("keyb", "Configuration of the keyboard"),
    ],
)
def test_one_slip_in_a_word_is_forgiven(typed, title):
    assert titles(typed) == [title]


@pytest.mark.parametrize("typed", ['"meting"', "20418", "mtng", "ise"])
def test_no_guess_is_made_in_quotes_or_at_a_number_or_from_too_little(typed):
    assert titles(typed) == []


def test_a_word_that_is_there_is_not_corrected_and_its_hits_lead():
    assert titles("bike") == titles("bike ", typing=True) == ["Bike"]
    assert titles("bike", typing=True) == ["Bike", "Bikeshed colours"]


@pytest.mark.parametrize(
    ("word", "title"),
    [
        ("configuration", "Configuration of the keyboard"),
        ("keyboard", "Configuration of the keyboard"),
        ("meeting", "Weekly meeting"),
        ("business", "Business plan"),
        ("молоко", "Купити молоко"),
        ("20417", "Invoice 20417"),
    ],
)
def test_a_word_is_found_and_marked_at_each_key(word, title):
    meaning = meaning_of(NOTES)
    for end in range(3, len(word) + 1):
        found = look_up(meaning, word[:end], 20, typing=True)
        assert [entry.title for entry in found.entries] == [title]
        assert Marker(found.terms).mark(title).pieces()[1].lower() == word


def test_the_correction_that_stands_beside_the_other_words_leads():
    notes = "* Label the clock\n* Sums\nA clock table has them.\n" + "* Table\n" * 9
    assert titles("clock tabel", notes)[:2] == ["Sums", "Label the clock"]


def test_a_typo_in_an_unfinished_word_is_forgiven():
    assert titles("cnofig", typing=True) == ["Configuration of the keyboard"]


@pytest.mark.parametrize("text", ['"', "a* OR (", "\0x\udc80yz", "я" * 40_000, "ab " * 9999, ""])
def test_any_text_can_be_typed(text):
    assert titles(text, typing=True, notes=f"* Note\n{'ю' * 40_000}\n") == []


def test_corrections_take_turns_with_what_fits_by_meaning(monkeypatch):
    meaning = meaning_of("* Lake\n" + "* Pound\n" * 5)
    lake = meaning.words.search("lake")
    monkeypatch.setattr(meaning, "search", lambda *_: lake)
    found = [entry.title for entry in look_up(meaning, "pond", 20).entries]
    assert found == ["Pound"] * 3 + ["Lake"] + ["Pound"] * 2


QUOTING = [
    "* Ask about [[id:hidden][{0}]] soon\n",
    "* Ask soon\nSee [[id:hidden][the\n{0}]].\n",
    "* Ask soon\nSee [[*Fix {0}]].\n",
    "* Ask soon\n#+BEGIN: clocktable\n| Fix {0} |\n#+END:\n",
]


@pytest.mark.parametrize("quoting", QUOTING)
@pytest.mark.parametrize(
    "typed", ["znazibar", "ask znazibar", "ask zan", "ask anzibar", "zanzibat"]
)
def test_a_guess_tells_an_outside_caller_nothing_of_a_private_word(quoting, typed):
    def found(secret, *, public):
        private = f"* Fix {secret} :private:\n:PROPERTIES:\n:ID: hidden\n:END:\n"
        text = f"* Ask\n{quoting.format(secret)}* Ask me again some other day\n{private}"
        meaning = meaning_of(text)
        privacy_filter = PrivacyFilter(meaning._store.snapshot(), public=True)
        visible = _visible(privacy_filter, typed) if public else None
        return [entry.line for entry in look_up(meaning, typed, 20, visible).entries]

    assert found("zanzibar", public=True) == found("timbuktu", public=True)
    assert found("zanzibar", public=False) != found("timbuktu", public=False)


def test_a_private_word_is_no_guess():
    index = meaning_of("* Garden\n* Harden :private:\n* Wardens2 :private:\n").words
    (term,) = index.guess("warden", lambda entry: not entry.tags)
    assert [stems_of(guess.words).popitem()[1] for guess in term.guesses] == ["garden"]


def test_a_private_entry_does_not_decide_what_is_a_typo():
    notes = "* Garden\n* Warden :private:\n"
    assert titles("warden", notes) == ["Warden"]
    assert titles("warden", notes, visible=lambda entry: not entry.tags) == ["Garden"]


BODY = """\
SCHEDULED: <2031-03-05 Wed>
:PROPERTIES:
:ID: boiler
:WHO: Quill, boiler man
:END:
First words.
The boiler is old.
  Both the boilers' valves leak, see [[https://example.org/manual][the guide]].
-----BEGIN PGP MESSAGE-----
armour
-----END PGP MESSAGE-----
東京で会議をする
"""


@pytest.mark.parametrize(
    ("typed", "number", "shown"),
    [
        ("boiler", 6, "The |boiler| is old."),
        ("valve boiler", 7, "Both the |boilers|' |valves| leak, see the guide."),
        ('"is old" both', 6, "The boiler |is old|."),
        ("quill", 3, ":WHO: |Quill|, boiler man"),
        ("会議", 11, "東京で|会議|をする"),
        ("armour", 5, "First words."),
        (
            "manual",
            7,
            "Both the boilers' valves leak, see [[https://example.org/|manual|][the guide]].",
        ),
    ],
)
def test_the_passage_is_the_line_with_most_of_the_words(typed, number, shown):
    marker = Marker(read_terms(typed))
    best = marker.best_line(BODY)
    assert (best.number, "|".join(marker.readable(best.line).pieces())) == (number, shown)


def test_a_long_line_is_cut_around_its_first_mark():
    pieces = Marker(read_terms("needle")).best_line("hay " * 999 + "needle" + " hay" * 999).pieces()
    assert (pieces[0][0], pieces[1], pieces[2][-1]) == ("…", "needle", "…")
    assert len("".join(pieces)) <= LENGTH + 2
