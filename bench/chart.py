"""Draws a benchmark's figures as a small SVG that is legible on light and dark pages."""

from collections.abc import Mapping
from html import escape

LABELS, BARS, ROW = 330, 250, 24  # pixels


def bars(title: str, values: Mapping[str, float]) -> str:
    """A horizontal bar for each label. A label that contains "Reprise" gets a coloured bar."""
    parts = [f'<text x="0" y="16" font-weight="bold">{escape(title)}</text>']
    for row, (label, value) in enumerate(values.items(), 1):
        top, width = 4 + ROW * row, round(BARS * value / max(values.values()))
        colour = "#2f81f7" if "Reprise" in label else "#9198a1"
        parts += [
            f'<text x="{LABELS - 8}" y="{top + 13}" text-anchor="end">{escape(label)}</text>',
            f'<rect x="{LABELS}" y="{top}" width="{width}" height="17" fill="{colour}"/>',
            f'<text x="{LABELS + width + 6}" y="{top + 13}">{value:.1f}</text>',
        ]
    size = f'width="{LABELS + BARS + 50}" height="{ROW * (len(values) + 1) + 4}"'
    style = 'font-family="sans-serif" font-size="13" fill="#768390"'
    return "\n".join(
        [f'<svg xmlns="http://www.w3.org/2000/svg" {size} {style}>', *parts, "</svg>\n"]
    )
