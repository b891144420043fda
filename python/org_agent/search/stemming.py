"""Find the stem under which the word index keeps a word, by asking SQLite's own tokenizer."""

import sqlite3
from collections.abc import Iterable
from contextlib import closing

# After `fold`, every character beyond ASCII is part of a word, so the quickest tokenizer does.
TOKENIZER = "porter ascii"


def stems_of(words: Iterable[str]) -> dict[str, str]:
    """Return the stem of each word. The words are in their normal spelling."""
    distinct = list(dict.fromkeys(words))
    with closing(sqlite3.connect(":memory:")) as db:
        db.execute(f"CREATE VIRTUAL TABLE texts USING fts5(text, tokenize = '{TOKENIZER}')")
        db.execute("CREATE VIRTUAL TABLE tokens USING fts5vocab(texts, instance)")
        db.execute("INSERT INTO texts VALUES (?)", (" ".join(distinct),))
        # SQLite cuts a very long word short, even within a character.
        db.text_factory = lambda data: data.decode(errors="ignore")
        return {distinct[at]: stem for at, stem in db.execute("SELECT offset, term FROM tokens")}
