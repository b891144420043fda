"""The outline of generated files, under generated settings, against Org's."""

from store import oracle
from store.generate import KEYS, Writer


def described(entry):
    own = [entry.category if key == "CATEGORY" else entry.properties.get(key) for key in KEYS]
    return {
        "place": [entry.file, entry.line],
        "level": entry.level,
        "todo": entry.todo,
        "done": entry.done or None,
        "priority": entry.priority,
        "commented": entry.commented or None,
        "title": entry.title,
        "tags": list(entry.tags) or None,
        "all_tags": list(entry.all_tags) or None,
        "planning": [entry.scheduled, entry.deadline, entry.closed],
        "own": own,
        "get": [entry.get(key) for key in KEYS],
    }


def test_generated_files_are_read_as_org_reads_them(tmp_path):
    writers = [Writer(seed, oracle.is_reference()) for seed in range(60 * oracle.ROUNDS)]
    # Inline tasks cannot be turned off again, so they come last.
    inline = "(require org-inlinetask) (org-inlinetask-min-level . 4)"
    trees = [
        (writer.tree(), writer.settings() + inline * (number > 0.85 * len(writers)), KEYS)
        for number, writer in enumerate(writers)
    ]
    compared = 0
    for snapshot, headings in oracle.ask(tmp_path, "outline", trees):
        document = snapshot.documents["a.org"]
        for entry, heading in zip(document.entries, headings, strict=True):
            assert described(entry) == heading, (snapshot.settings.directory, entry.text)
            assert entry.text.endswith(entry.body)
            compared += 1
        assert "".join(entry.text for entry in document.root.subtree()) == document.text
    assert compared > 1000
