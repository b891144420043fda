"""Print a benchmark's rows as one Org table: work, ours, peer, ratio, goal, met or not."""

_WIDTHS = (56, 10, 10, 8, 14, 7)


def header() -> None:
    _cells("Work", "Ours", "Peer", "Ratio", "Goal", "Result")
    print("|" + "+".join("-" * (width + 2) for width in _WIDTHS) + "|")


def faster(work: str, ours: float, peer: float, goal: float | None = None) -> bool:
    """Two times in seconds; ours must be `goal` times faster.  Returns False if it is not."""
    met = None if goal is None else peer / ours >= goal
    wanted = f"{goal:g}× faster" if goal else ""
    return row(work, seconds(ours), seconds(peer), f"{peer / ours:.1f}×", wanted, met)


def growth(work: str, large: float, small: float, goal: float) -> bool:
    """The time for much data may be at most `goal` times that for little."""
    ratio, wanted = large / small, f"at most {goal:g}×"
    return row(work, seconds(large), seconds(small), f"{ratio:.1f}×", wanted, ratio <= goal)


def at_most(work: str, ours: float, goal: float, unit: str) -> bool:
    return row(work, f"{ours:.0f} {unit}", goal=f"at most {goal:g} {unit}", met=ours <= goal)


def row(
    work: str, ours: str, peer: str = "", ratio: str = "", goal: str = "", met: bool | None = None
) -> bool:
    """Any row.  Returns False only if it has a goal and missed it."""
    _cells(work, ours, peer, ratio, goal, {True: "met", False: "NOT MET", None: ""}[met])
    return met is not False


def seconds(value: float) -> str:
    return f"{value * 1000:.1f} ms" if value < 1 else f"{value:.2f} s"


def _cells(*cells: str) -> None:
    padded = (cell.ljust(width) for cell, width in zip(cells, _WIDTHS, strict=True))
    print(f"| {' | '.join(padded)} |", flush=True)
