"""Markdown for Dagster's UI, in which users' text stays text."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

# Words and figures. Anything else might be markup, or an address that would be made into a link.
PLAIN_TEXT = re.compile(r"(?!.*www\.)(?!\d+[.)]( |$))(?:[^\W_]|[+(-]\d)(?:[^\W_]|[ ,;.%()'\"/+=±…-])*", re.IGNORECASE)
UNPRINTABLE = re.compile(r"[\s\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]+")


def escape_text(text: object) -> str:
    """One line. Backslashes do not stop an address from becoming a link, so any other text goes in a code span."""
    line = UNPRINTABLE.sub(" ", str(text)).strip()
    if not line or PLAIN_TEXT.fullmatch(line):
        return line
    fence = "`" * (max(map(len, re.findall("`+", line)), default=0) + 1)
    # A pipe character would end a table cell even inside the span.
    return f"{fence} {line.replace('|', '¦')} {fence}"


class Link(NamedTuple):
    """A table cell. `url` must be percent-encoded."""

    text: str
    url: str


def _format_cell(value: object) -> str:
    if isinstance(value, Link):
        return f"[{escape_text(value.text)}]({value.url})"
    if value is None:
        return ""
    return f"{value:.3f}" if isinstance(value, float) else escape_text(value)


def format_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Every cell is escaped. None is left blank, and a float gets three decimals."""
    lines = [map(escape_text, header), ["---"] * len(header), *(map(_format_cell, row) for row in rows)]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)
