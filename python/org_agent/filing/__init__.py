"""Rank the places where a capture may belong, by where the user has put everything else.

document_arrays.py, blocks.py and table.py turn the tree into arrays, which reader.py keeps up to
date. evidence.py measures a capture against each place, prior.py weighs the measures, model.py
corrects that for this tree, and adjustments.py adds what the tree cannot teach. ranker.py is the
way in.
"""

from org_agent.filing.ranker import Ranker
from org_agent.filing.values import Clues, Lesson, Place, Ranking

__all__ = ["Clues", "Lesson", "Place", "Ranker", "Ranking"]
