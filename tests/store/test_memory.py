"""What has been replaced is freed: by the store's own doing, with Python's collector off."""

import gc
import platform
import subprocess
import sys
import weakref

import numpy as np
import pytest

from org_agent.filing import Clues, Ranker
from org_agent.filing import reader as reader_module
from org_agent.search.meaning import Meaning
from org_agent.search.words import WordIndex
from org_agent.store import OrgSettings, Store, garbage

TASKS = "* Garden\n" + "".join(f"** TODO Plant tree {number}\n" for number in range(10))


@pytest.fixture(autouse=True)
def no_collector(monkeypatch):
    monkeypatch.setattr(garbage, "MOST_BYTES", 5 * len(TASKS))
    gc.disable()
    yield
    gc.enable()


def make(count):
    store = Store(OrgSettings(directory="/org"))
    for number in range(count):
        store.put(f"{number}.org", TASKS)
    meaning = Meaning(
        store, WordIndex(store), None, "none", models=None, notify=print, progress=print
    )
    return store, Ranker(store, meaning)


def alive(references):
    return sum(reference() is not None for reference in references)


def test_old_versions_of_a_file_do_not_pile_up_under_edits_and_rankings():
    store, ranker = make(2)
    versions = []
    for number in range(20):
        store.put("0.org", f"{TASKS}* Edit {number}\n")
        versions.append(weakref.ref(store.document("0.org")))
        assert ranker.rank(Clues("Plant a tree")).places
    assert alive(versions) <= 8


def test_texts_that_were_only_tried_do_not_pile_up():
    snapshot = make(1)[0].snapshot()
    tried = [weakref.ref(snapshot.scan("0.org", TASKS).root.document) for _ in range(20)]
    assert alive(tried) <= 8


def test_the_word_index_keeps_no_old_text():
    store, _ = make(1)
    words = WordIndex(store)
    words.update()
    old = weakref.ref(store.document("0.org"))
    store.put("0.org", "* New\n")
    gc.collect()
    assert old() is None


def test_a_reading_that_has_paused_keeps_no_old_text_of_the_files_to_come(monkeypatch):
    monkeypatch.setattr(reader_module, "_BYTES_AT_ONCE", 10)
    store, _ = make(3)
    old = weakref.ref(store.document("2.org"))
    reading = reader_module.Reader(store, WordIndex(store)).read_all()
    next(reading)
    store.put("2.org", "* New\n")
    next(reading)
    gc.collect()
    assert old() is None


def test_training_keeps_no_old_text_and_ends_though_the_tree_changes():
    store, ranker = make(6)
    old = weakref.ref(store.document("0.org"))
    for _ in range(5):
        ranker._step(hurry=True)
    store.put("0.org", "* New\n")
    store.drop("1.org")
    for _ in range(5):
        ranker._step(hurry=True)
    gc.collect()
    assert ranker._training and old() is None
    ranker.wait()
    assert any(ranker._models.values())


def test_an_edit_copies_few_of_the_terms():
    store, _ = make(300)
    reader = reader_module.Reader(store, WordIndex(store))

    def terms():
        list(reader.read_all())
        return {
            name: it.terms for name, it in reader.tabulate(store.snapshot()).file_arrays.items()
        }

    before = terms()
    store.put("100.org", "* New\n")
    store.put("0 new.org", "* New\n")
    after = terms()
    assert sum(np.shares_memory(before[name], after[name]) for name in before) > 150


THREADS = """
import gc, mmap, sys, threading
from org_agent.cli import serve

def resident():
    return int(open("/proc/self/statm").read().split()[1]) * mmap.PAGESIZE >> 20

def work():
    with turn:
        b"x" * 20_000_000
        pieces = [b"x" * size for size in [500_000] * 40]
        kept.append(b"x" * 500_000 + pieces[0][:1])
        del pieces
    together.wait()

if sys.argv[1] == "tuned":
    serve._tune_malloc()
turn, together, kept = threading.Lock(), threading.Barrier(5), []
before = resident()
for _ in range(4):
    threading.Thread(target=work).start()
together.wait()
gc.collect()
print(resident() - before)
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="The heaps are glibc's.")
def test_the_kernel_returns_what_its_threads_have_freed():
    def megabytes_kept(how):
        return int(subprocess.check_output([sys.executable, "-c", THREADS, how]))

    assert megabytes_kept("tuned") < 10 < megabytes_kept("as it comes")
