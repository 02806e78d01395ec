#!/usr/bin/env python3
"""Draw each kernel's lead over the best peer, from the figures that yardstick.py wrote with --json.

chart.py chart.svg "The yardstick=main.json" "Other kinds=extra.json"
"""

import json
import sys
from html import escape
from math import log2
from pathlib import Path

from yardstick import lead

ROW, LABELS, PANEL, GAP = 17, 130, 300, 40
LEAST, MOST = -1, 6  # the powers of two at the ends of an axis
PANELS = {"run": ("one launch", "#c8801e"), "build": ("source to first result", "#5b7f95")}


def text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {style}>{escape(words)}</text>'


def place(panel: int, ratio: float) -> float:
    share = (min(max(log2(ratio), LEAST), MOST) - LEAST) / (MOST - LEAST)
    return LABELS + panel * (PANEL + GAP) + share * PANEL


def main() -> int:
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    marks, y = [], 44
    for title, path in (argument.rsplit("=", 1) for argument in sys.argv[2:]):
        y += ROW + 6
        marks.append(text(8, y, title, 'font-weight="bold"'))
        for name, row in json.loads(Path(path).read_text())["kernels"].items():
            y += ROW
            marks.append(text(LABELS - 8, y, name, 'text-anchor="end"'))
            for panel, (key, (_, colour)) in enumerate(PANELS.items()):
                if ratio := lead(row, key):
                    left, right = sorted((place(panel, 1), place(panel, ratio)))
                    marks.append(f'<path d="M{left:.0f} {y - 4}H{right:.0f}" stroke="{colour}" stroke-width="11"/>')
                    marks.append(text(right + 4, y, f"{ratio:.1f}"))
    axes = []
    for panel, (title, _) in enumerate(PANELS.values()):
        axes.append(text(place(panel, 1), 18, f"{title}: lead over the best peer", 'font-weight="bold"'))
        for ratio in (2**power for power in range(MOST + 1)):
            colour = "#444" if ratio == 1 else "#e4e4e4"
            axes.append(f'<path d="M{place(panel, ratio):.0f} 44V{y + 6}" stroke="{colour}"/>')
            axes.append(text(place(panel, ratio), 38, str(ratio), 'text-anchor="middle"'))
    size = f'width="{LABELS + 2 * (PANEL + GAP)}" height="{y + 14}"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="11">'
    Path(sys.argv[1]).write_text("\n".join([head, f'<rect {size} fill="white"/>', *axes, *marks, "</svg>\n"]))
    return 0


if __name__ == "__main__":
    sys.exit(main())
