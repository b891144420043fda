"""Free the documents that nobody needs any more.

A document and its entries refer to each other, so only a full collection frees them. Python
times those by counting objects, not bytes: left alone, it keeps hundreds of old versions of a
large file. The count is the process's, as the collector is.
"""

import gc

MOST_BYTES = 4 * 2**20

_waiting = 0


def expect(size: int) -> None:
    """Note that documents of `size` bytes will soon be garbage.  A later call frees them."""
    global _waiting
    if _waiting > MOST_BYTES:
        _waiting = 0
        gc.collect()
    _waiting += size
