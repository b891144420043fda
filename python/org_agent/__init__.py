"""The org-agent kernel: Perceive, Think, Decide, Act.

Nothing is imported here, so that a command pays only for the parts that it uses.
"""

__version__ = "0.1.0"
