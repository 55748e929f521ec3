"""Draws docs/performance.svg from the tables in docs/performance.md that the races printed."""

import sys
from collections.abc import Iterator
from html import escape
from itertools import groupby
from pathlib import Path

PAGE = Path(__file__).resolve().parents[2] / "docs/performance.md"
NAMES = ["Broker", "Workload", "Consumer"]
PANELS = {
    "Messages/s": ("Messages a second", "more is better"),
    "CPU ns each": ("CPU ns for each message", "less is better"),
    "Peak MiB": ("Peak memory, MiB", "less is better"),
}
MARGIN, HEADING = 20, 66
CONSUMER_END, PANELS_START, PANEL, LONGEST_BAR = 295, 309, 205, 112
BAR, LINE, GAP = 14, 19, 16
# The chart has its own background, because a page's theme need not be the system's.
STYLE = """
svg { --paper: #fff; --ink: #1f2328; --faint: #59636e; --rule: #d1d9e0; --ours: #0969da }
@media (prefers-color-scheme: dark) {
  svg { --paper: #0d1117; --ink: #f0f6fc; --faint: #9198a1; --rule: #3d444d; --ours: #4493f8 }
}
text { font: 13px system-ui, sans-serif; fill: var(--faint) }
text.strong, text.ours { font-weight: 600; fill: var(--ink) }
rect { fill: #8c959f }
rect.ours { fill: var(--ours) }
rect.paper { fill: var(--paper) }
line, rect.paper { stroke: var(--rule) }
"""

Result = dict[str, str]


def results(page: str) -> Iterator[Result]:
    """An empty cell repeats the one above it."""
    for block in page.split("\n\n"):
        heading, *lines = (
            [cell.strip(" `") for cell in line.strip().strip("|").split("|")]
            for line in block.strip().split("\n")
        )
        if heading[: len(NAMES)] == NAMES:
            result: Result = {}
            for cells in lines[1:]:
                result = result | {key: it for key, it in zip(heading, cells, strict=True) if it}
                yield result


def text(x: int, y: int, words: str, kind: str = "", anchor: str = "start") -> str:
    return f'<text x="{x}" y="{y}" class="{kind}" text-anchor="{anchor}">{escape(words)}</text>'


def draw_race(race: list[Result], top: int) -> Iterator[str]:
    """Bars are scaled within a race, because races differ a thousandfold."""
    yield text(MARGIN, top + 12, race[0]["Broker"])
    yield text(MARGIN + 48, top + 12, race[0]["Workload"], "strong")
    for line, result in enumerate(race):
        y, kind = top + line * LINE, "ours" if result["Consumer"].startswith("Reprise") else ""
        yield text(CONSUMER_END, y + 12, result["Consumer"], kind, "end")
        for panel, column in enumerate(PANELS):
            figures = [float(it[column].replace(",", "")) for it in race]
            x = PANELS_START + panel * PANEL
            width = max(1, round(LONGEST_BAR * figures[line] / max(figures)))
            yield f'<rect x="{x}" y="{y}" width="{width}" height="{BAR}" class="{kind}"/>'
            yield text(x + width + 6, y + 12, result[column], kind)


def draw(races: list[list[Result]]) -> str:
    width, top, shapes = PANELS_START + len(PANELS) * PANEL, HEADING, []
    for panel, (title, hint) in enumerate(PANELS.values()):
        x = PANELS_START + panel * PANEL
        shapes += [text(x, 28, title, "strong"), text(x, 46, hint)]
    for race in races:
        rule = top - GAP // 2 - 2
        shapes.append(f'<line x1="{MARGIN}" x2="{width - MARGIN}" y1="{rule}" y2="{rule}"/>')
        shapes += draw_race(race, top)
        top += len(race) * LINE + GAP
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" viewBox="0 0 {width} {top}">',
        "<title>Rate, CPU and memory of Reprise and its Java peers</title>",
        f"<style>{STYLE}</style>",
        f'<rect class="paper" x=".5" y=".5" width="{width - 1}" height="{top - 1}" rx="6"/>',
        *shapes,
        "</svg>\n",
    ]
    return "\n".join(lines)


if __name__ == "__main__":
    by_race = groupby(results(PAGE.read_text()), lambda it: (it["Broker"], it["Workload"]))
    races = [list(race) for _, race in by_race]
    if not races:
        sys.exit(f"chart: {PAGE} has no table that begins with {', '.join(NAMES)}")
    PAGE.with_suffix(".svg").write_text(draw(races))
