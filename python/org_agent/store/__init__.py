"""The picture of the Org tree that rules check against.  It imports nothing else of ours."""

from .agenda import AgendaItem
from .disk import DiskFeeder
from .document import Document
from .entry import Entry
from .match import MatchError
from .settings import OrgSettings
from .snapshot import Snapshot
from .store import Store
from .timestamp import Timestamp

__all__ = [
    "AgendaItem",
    "DiskFeeder",
    "Document",
    "Entry",
    "MatchError",
    "OrgSettings",
    "Snapshot",
    "Store",
    "Timestamp",
]
