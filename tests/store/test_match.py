"""Org's match syntax and Emacs's regexps, against real Emacs."""

from datetime import datetime

import pytest

from org_agent.store import MatchError, OrgSettings, Store
from org_agent.store.regexp import emacs_regexp
from store import oracle
from store.generate import STATES, TAGS, Writer

TERMS = [
    *TAGS,
    *TAGS,
    "place",
    "{^w}",
    "{or}",
    r"{\<a\>}",
    "{^[[:upper:]@]}",
    "LEVEL=2",
    "LEVEL>=3",
    'TODO="NEXT"',
    'TODO<>"DONE"',
    "TODO={^[NW]}",
    'PRIORITY="A"',
    'PRIORITY<"C"',
    "A=1",
    "a>1.5",
    "A<2",
    "Size<>0",
    'A="two words"',
    'A=""',
    "A={wo}",
    "A<>{^[0-9]}",
    'CATEGORY="errands"',
    'CATEGORY="a"',
    "ITEM={milk$}",
    "TAGS={:home:}",
    r"FILE={a\.org}",
    'SCHEDULED<"<2027-03-05 Fri 12:00>"',
    'SCHEDULED="<2027-03-05>"',
    'DEADLINE>="<2027-03-02>"',
    'CLOSED>"<-20y>"',
    'CLOSED>"<today>"',
    'SCHEDULED<"<+2w>"',
    'DEADLINE<>""',
]
NEWER_TERMS = ["ALLTAGS={top}", "A<*2", 'A!="1"', "A==1", r"A\:B=1", 'A<>*"1"', 'A/=1+LEVEL>"0"']
GROUPS = '(org-tag-alist (:startgrouptag) ("place") (:grouptags) ("home") ("{^@}") (:endgrouptag))'


def query(writer):
    def clause(terms):
        signs = [writer.choice(["", "+", "-"]), writer.choice(["+", "-", "&", "&-"])]
        return "".join(sign + writer.choice(terms) for sign in signs[: writer.randint(1, 2)])

    def either(terms):
        return "|".join(clause(terms) for _ in range(writer.randint(1, 2)))

    terms = TERMS + NEWER_TERMS * writer.odd
    return either(terms) + writer.choice(
        ["", "", "/!", "/" + either(STATES), "/!" + either(STATES)]
    )


def test_generated_queries_select_what_org_map_entries_does(tmp_path):
    trees = []
    for seed in range(12 * oracle.ROUNDS):
        writer = Writer(seed, odd=False)
        files = writer.tree(30)
        files["a.org"] += writer.maybe(0.3, "\n#+TAGS: [ place : work(w) a_b ] { home : café }\n")
        writer.odd = oracle.is_reference()
        queries = ["/TODO", *(query(writer) for _ in range(30))]
        settings = writer.settings() + writer.maybe(0.5, GROUPS)
        if not writer.odd:  # With odd levels, a match in Org 9.5 takes ** and *** for siblings.
            files["a.org"] += "\n#+STARTUP: oddeven\n"
        trees.append((files, settings, queries))
    selective = 0
    answers = oracle.ask(tmp_path, "match", trees)
    for (*_, queries), (snapshot, results) in zip(trees, answers, strict=True):
        entries = snapshot.documents["a.org"].entries
        for source, places in zip(queries, results, strict=True):
            found = snapshot.match(source)
            assert [[e.file, e.line] for e in found] == places, (
                snapshot.settings.directory,
                source,
            )
            assert [entry for entry in entries if snapshot.matches(source, entry)] == found
            selective += 0 < len(found) < len(entries)
    assert selective > 100


def test_regexps_match_what_they_match_in_emacs(tmp_path):
    regexps = [
        r"a\|b", r"a|b", r"\(ab\)+", r"(ab)", r"\(?:a\|b\)\{2\}", r"a\{,2\}b", r"a{2}", r"^*a",
        r"a^b", r"a$b", r"b$", r"\`a", r"b\'", r"[]a]+", r"[^]a]+", r"[a\]+", r"[a-]+",
        r"[z-a]", r"[^z-a]", r"[[:digit:][:space:]]+", r"[^[:alpha:]]+", r"\w+", r"\W", r"\<b",
        r"a\>", r"\bab\b", r"\Bb", r"\_<a_b\_>", r"\s-+", r"\S-+", r"\(a\)\1", r"a+?", r"a*+b",
        r"a??b", r"\.", r".", r"\d", r"É", r"[[:punct:]]+", r"\(^a\)", r"\(b$\)", r"\(*\)",
        r"[[:word:]]+",
    ]  # fmt: skip
    texts = ["", "aab", "a|b (ab) a{2}", "*a a^b a$b", "]a\\-", "12 d\tÉé", "a_b ab.", "b\na"]
    pairs = [(regexp, text) for regexp in regexps for text in texts]
    [(_, answers)] = oracle.ask(tmp_path, "regexp", [({"a.org": ""}, "", pairs)])
    found = [(match := emacs_regexp(regexp).search(text)) and match[0] for regexp, text in pairs]
    assert dict(zip(pairs, found, strict=True)) == dict(zip(pairs, answers, strict=True))


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("work home", "column 5: a match has no spaces"),
        ("(a|b)+c", "column 1: Org's match syntax has no parentheses"),
        ("TODO=NEXT", 'column 5: compare a property with a number, a "string"'),
        ("a+{[b}", r"column 4: .*\[ is not finished"),
        ("|a", r"column 1: \| needs a term"),
        ("a/LEVEL=1", "column 3: only keywords may follow /"),
        ('DEADLINE<"<+2d ago>"', "column 10: write a time as"),
        ('BLOCKED="t"', "column 1: only Emacs can compute BLOCKED"),
        ("a" * 10001, "at most 10000 characters"),
    ],
    ids=range(9),
)
def test_a_bad_query_names_the_place(source, message):
    with pytest.raises(MatchError, match=message):
        oracle.holding({}).snapshot().match(source)


def test_unequal_times_are_unequal_although_org_takes_them_for_equal():
    text = "* A\nDEADLINE: <2027-03-05>\n* B\nDEADLINE: <2027-03-06>\n* C\n"
    found = oracle.holding({"a.org": text}).snapshot().match('DEADLINE<>"<2027-03-05>"')
    assert [entry.title for entry in found] == ["B"]


def test_archives_and_the_home_are_matched_only_when_named():
    files = dict.fromkeys(["a.org", "a.org_archive", "home:memory/routines.org"], "* TODO x\n")
    snapshot = oracle.holding(files, home="/home").snapshot()
    assert [entry.file for entry in snapshot.match("/TODO")] == ["a.org"]
    assert [entry.file for entry in snapshot.match("/TODO", [*files, "no.org"])] == list(files)
    listed = oracle.holding(files, home="/home", agenda_files=("home:memory/routines.org",))
    assert [entry.file for entry in listed.snapshot().match("")] == ["home:memory/routines.org"]


@pytest.mark.parametrize(
    "rule",
    [":maxlevel . 2", ":level . 3", ':tag . "home"', ':todo . "TODO"', r':regexp . "^\\*+ Buy"'],
)
def test_refile_targets_are_those_that_org_offers(tmp_path, rule):
    settings = f"(org-refile-targets (org-agenda-files {rule}))"
    files = {"a.org": Writer(1, odd=False).file(120)}
    [(snapshot, places)] = oracle.ask(tmp_path, "refile", [(files, settings, None)])
    document = snapshot.documents["a.org"]
    assert places
    assert [[e.file, e.line] for e in document.entries if snapshot.is_refile_target(e)] == places
    assert snapshot.is_refile_target(document.root)


def test_a_regexp_that_would_never_end_is_refused():
    store = Store(OrgSettings(directory="/org"))
    store.put("a.org", f"* {'a' * 80}!\n")
    with pytest.raises(MatchError, match="takes too long"):
        store.snapshot().match(r"ITEM={^\(a\|aa\)+$}")


def test_today_is_the_users_and_moves_on_overnight_in_one_snapshot(monkeypatch):
    store = Store(OrgSettings(directory="/org"))
    store.put("a.org", "* Fri\nDEADLINE: <2027-03-05>\n* Sat\nDEADLINE: <2027-03-06>\n")
    snapshot = store.snapshot()
    for now, title in (datetime(2027, 3, 5, 23, 59), "Fri"), (datetime(2027, 3, 6, 0, 1), "Sat"):
        monkeypatch.setattr(OrgSettings, "now", lambda _, now=now: now)
        assert [entry.title for entry in snapshot.match('DEADLINE="<today>"')] == [title]
