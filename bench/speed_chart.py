"""Draws the bulk results that `speed.py --save` wrote: `python bench/speed_chart.py results.jsonl chart.svg`."""

from __future__ import annotations

import json
import sys
from collections.abc import Iterator
from html import escape
from pathlib import Path
from typing import Any

from speed import best_peer

LABEL_WIDTH, BAR_WIDTH, MARGIN = 230, 440, 130
BAR_HEIGHT, ROW_HEIGHT, TOP = 11, 32, 40
STYLE = """
text { font: 12px system-ui, sans-serif; fill: #1f2328; dominant-baseline: central }
.page { fill: #fff } .ours { fill: #0b6bcb } .peer { fill: #a5adb8 }
@media (prefers-color-scheme: dark) { text { fill: #e6edf3 } .page { fill: #0d1117 } .peer { fill: #59636e } }
"""


def shapes(rows: list[dict[str, Any]]) -> Iterator[str]:
    scale = BAR_WIDTH / max(result["rate"] for row in rows for result in row["results"].values())
    yield f'<text x="{LABEL_WIDTH}" y="18" style="font-weight: 600">MB/s, beside the best exact peer</text>'
    for number, row in enumerate(rows):
        top = TOP + number * ROW_HEIGHT
        label = escape(f"{row['tokenizer']}, {row['text'].split('.')[0]}")
        yield f'<text x="{LABEL_WIDTH - 10}" y="{top + BAR_HEIGHT}" text-anchor="end">{label}</text>'
        bars = {"ours": ("tokenmill", row["results"]["tokenmill"]["rate"]), "peer": best_peer(row["results"])}
        for place, (style, (name, rate)) in enumerate(bars.items()):
            y, width = top + place * (BAR_HEIGHT + 1), rate * scale
            yield f'<rect class="{style}" x="{LABEL_WIDTH}" y="{y}" width="{width:.0f}" height="{BAR_HEIGHT}"/>'
            yield f'<text x="{LABEL_WIDTH + width + 6:.0f}" y="{y + BAR_HEIGHT / 2}">{rate:.0f} {name}</text>'


def main(results: str, chart: str) -> None:
    rows = [row for row in map(json.loads, Path(results).read_text().splitlines()) if row["job"] == "bulk"]
    width, height = LABEL_WIDTH + BAR_WIDTH + MARGIN, TOP + len(rows) * ROW_HEIGHT
    head = f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="{width}">'
    page = f'<rect class="page" width="{width}" height="{height}"/>'
    Path(chart).write_text("\n".join([head, f"<style>{STYLE}</style>", page, *shapes(rows), "</svg>\n"]))


if __name__ == "__main__":
    main(*sys.argv[1:])
