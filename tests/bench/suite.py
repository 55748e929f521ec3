"""A suite is a table, and each of its cases measures some rows."""

import os
import sys
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

from .rig import Rig

Row = list[str]


@dataclass
class Suite:
    caption: str
    columns: list[str]
    cases: Mapping[str, Callable[[Rig], Iterable[Row]]]


def setting(name: str, default: int) -> int:
    text = os.environ.get(name, str(default))
    if not text.isdecimal() or int(text) == 0:
        sys.exit(f"bench: {name} must be a whole number above 0")
    return int(text)


def rounded(number: float) -> str:
    """To three significant digits, because the next run will differ in the rest."""
    near = float(f"{number:.3g}")
    return f"{near:,.0f}" if near >= 100 else f"{near:g}"


def markdown(columns: list[str], rows: list[Row]) -> str:
    """Columns of figures are aligned to the right."""
    rows = [row + [""] * (len(columns) - len(row)) for row in rows]
    lines: list[Row] = [[] for _ in range(len(rows) + 2)]
    for heading, *cells in zip(columns, *rows, strict=True):
        width = max(3, *map(len, [heading, *cells]))
        if all(cell[0] in "-0123456789" for cell in cells if cell):
            column = [it.rjust(width) for it in [heading, "-" * (width - 1) + ":", *cells]]
        else:
            column = [it.ljust(width) for it in [heading, "-" * width, *cells]]
        for line, cell in zip(lines, column, strict=True):
            line.append(cell)
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)
