"""The search of a store, for the benchmarks. Vectors from the user's cache save minutes."""

import sys

from org_agent.core.config import Config
from org_agent.search.meaning import Meaning
from org_agent.search.words import WordIndex
from org_agent.store import Store


def embedded_search(store: Store, words: WordIndex, model: str) -> Meaning:
    """Return the search once all is embedded. `model` is as ORG_AGENT_EMBEDDING_MODEL."""
    cache = Config.load().cache
    assert cache
    meaning = Meaning(
        store, words, cache, model, models=cache / "models", notify=print, progress=lambda *_: None
    )
    meaning.wait()
    if model != "none" and meaning.index is None:
        sys.exit("The embedding model did not load; words alone can be measured without it.")
    return meaning
