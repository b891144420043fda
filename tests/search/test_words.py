"""Search by words, and its cache."""

import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from org_agent.search.words import WordIndex
from store.oracle import holding, loaded, write

NOTES = """\
* Café in Łódź
* 東京で会議をする
* «Ёлка» und Straße—Αθήνα
* Brake pads :bike:
* Garage
The brake is fine; buy a pad.
* Brake
* हिंदी किताब
"""


def indexed(folder, cache):
    store, _ = loaded(folder)
    index = WordIndex(store, cache)
    index.update()
    return store, index


def titles(index, words, **options):
    return [entry.title for entry, _ in index.search(words, **options)]


def cached_bytes(cache):
    return b"".join(path.read_bytes() for path in cache.iterdir())


@pytest.mark.parametrize(
    ("words", "line"),
    [
        ("CAFE", 1), ("cafe\u0301", 1), ("lodz", 1), ("会議", 2), ("京", 2),
        ("東京の会議", 2), ("елка", 3), ("strasse", 3), ("αθηνα", 3), ("bike", 4),
        ('"is fine"', 5), ("किताब", 8),
    ],
)  # fmt: skip
def test_words_are_found_in_any_script_without_their_accents(words, line):
    assert [entry.line for entry, _ in WordIndex(holding({"a.org": NOTES})).search(words)] == [line]


def test_entries_with_every_word_lead_and_titles_count_most():
    store = holding({"a.org": NOTES, "home:memory/SOUL.org": "* Brake pads"}, home="/home")
    index = WordIndex(store)
    assert titles(index, "brake pads") == ["Brake pads", "Garage", "Brake"]
    assert titles(index, "brake pads", limit=1, visible=lambda entry: not entry.tags) == ["Garage"]


@pytest.mark.parametrize(
    "words", ['"', "NOT AND", "title:x*", "(", "'; DROP TABLE words", "\0", "\udc80", ""]
)
def test_what_a_user_types_is_never_query_syntax(words):
    index = WordIndex(holding({"a.org": NOTES}))
    assert titles(index, words) == []
    assert titles(index, f"{words} garage") == ["Garage"]


def test_an_edit_rewrites_only_its_own_entry(tmp_path):
    def rows():
        with closing(sqlite3.connect(next((tmp_path / "c").iterdir()))) as db:
            return set(db.execute("SELECT rowid, title FROM words"))

    store, index = indexed(write(tmp_path / "org", {"a.org": NOTES}), tmp_path / "c")
    before = rows()
    store.put("a.org", NOTES.replace("* Café in Łódź", "* Tea\n* Milk"), unsaved=True)
    assert [entry.line for entry, _ in index.search("garage")] == [6]
    assert sorted(title for _, title in rows() ^ before) == ["cafe in lodz", "milk", "tea"]


def test_the_cache_is_private_and_never_holds_encrypted_text(tmp_path):
    secret = (
        "* Bank :crypt:\n:PROPERTIES:\n:PIN: zzpin\n:END:\nzzbody\n** zzchild :zztag:\nzzdeep\n"
    )
    files = {"a.org": secret, "b.org.gpg": "* zzgpg", "c.org": "* Later\nqqplain\n** qqchild\n"}
    cache = tmp_path / "c"
    store, index = indexed(write(tmp_path / "org", files), cache)
    store.put("b.org.gpg", "* zzopen", unsaved=True)
    assert titles(index, "bank zzpin zzbody zzchild zzdeep zzgpg zzopen") == ["Bank"]
    assert b"qqplain" in cached_bytes(cache)
    store.put("c.org", files["c.org"].replace("Later", "Later :crypt:"))
    assert titles(index, "qqplain") == []
    for word in (b"zzpin", b"zzbody", b"child", b"zztag", b"zzdeep", b"gpg", b"zzopen", b"plain"):
        assert word not in cached_bytes(cache)
    assert [path.stat().st_mode & 0o777 for path in (cache, *cache.iterdir())] == [0o700, 0o600]


def outdate(path):
    with closing(sqlite3.connect(path)) as db:
        db.execute("PRAGMA user_version = 99")


def mistype(path):
    with closing(sqlite3.connect(path)) as db, db:
        db.execute("INSERT INTO files VALUES (9, CAST('b.org' AS BLOB), '', 'text', x'', x'')")


def lose_table(path):
    with closing(sqlite3.connect(path)) as db:
        db.execute("DROP TABLE files")


@pytest.mark.parametrize(
    "damage",
    [
        outdate,
        lose_table,
        mistype,
        lambda path: path.write_bytes(path.read_bytes().replace(b"TABLE files", b"T\xffBLE files")),
        lambda path: path.write_bytes(b"junk" * 9999),
        lambda path: path.write_bytes(path.read_bytes()[:9000]),
        lambda path: path.unlink(),
    ],
)
def test_a_damaged_cache_is_rebuilt_silently(tmp_path, caplog, damage):
    org, cache = write(tmp_path / "org", {"a.org": NOTES}), tmp_path / "c"
    store, running = indexed(org, cache)
    damage(next(cache.iterdir()))
    store.put("b.org", "* Garage door")
    assert sorted(titles(running, "garage")) == ["Garage", "Garage door"]
    assert titles(indexed(org, cache)[1], "garage") == ["Garage"]
    assert b"garage" in cached_bytes(cache)
    assert not caplog.records


def test_search_works_where_no_cache_can_be_made(tmp_path, caplog):
    org = write(tmp_path, {"a.org": NOTES, "file": ""})
    assert titles(indexed(org, tmp_path / "file" / "c")[1], "garage") == ["Garage"]
    assert "stays in memory" in caplog.text


def test_processes_that_share_a_cache_each_find_their_own_text(tmp_path):
    code = """if True:
        import sys, pathlib
        from org_agent.search.words import WordIndex
        from org_agent.store import OrgSettings, Store
        store = Store(OrgSettings(directory="/org"))
        index = WordIndex(store, pathlib.Path(sys.argv[1]))
        for count in range(1, 200):
            store.put("a.org", "* other\\n" * count + f"* {sys.argv[2]}\\n")
            assert [entry.line for entry, _ in index.search(sys.argv[2])] == [count + 1]
    """
    command = [sys.executable, "-c", code, tmp_path / "c"]
    processes = [
        subprocess.Popen([*command, word], stderr=subprocess.PIPE) for word in ("one", "two")
    ]
    assert [process.communicate()[1].decode() for process in processes] == ["", ""]
    assert [process.returncode for process in processes] == [0, 0]
