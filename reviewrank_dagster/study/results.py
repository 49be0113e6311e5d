"""An experiment's result: text, tables and charts for the page, and rows for `metrics`."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import groupby
from pathlib import Path
from typing import Any, Literal, NamedTuple

from pydantic import BaseModel

from reviewrank_dagster.evaluation.confidence_intervals import Estimate
from reviewrank_dagster.evaluation.metrics import ALL_SIDES
from reviewrank_dagster.report import markdown
from reviewrank_dagster.report.charts import Bar, Chart
from reviewrank_dagster.study.claims import Verdict

RESULT_FILE = "result.json"
BLANK = "–"
FORMATTED_NUMBER = re.compile(r"(over |under )?\d+\.\d+")
# The split, ranker, metric, side, value, low, high and n of `metrics`.
MetricRow = tuple[str, str, str, str, float, float | None, float | None, int]


class InsufficientDataError(Exception):
    """The data cannot support an experiment. The message is the reason."""


class Heading(NamedTuple):
    name: str
    # Shared by neighbouring columns, such as one protocol's.
    group: str = ""


def group_headings(groups: Iterable[str], *names: str) -> list[Heading]:
    """The same columns for each group."""
    return [Heading(name, group) for group in groups for name in names]


def build_bar(label: str, estimate: Estimate, muted: bool = False) -> Bar:
    low, high = estimate.interval
    return Bar(label, estimate.value, low, high, muted)


def _is_numeric(cell: object) -> bool:
    return bool(FORMATTED_NUMBER.fullmatch(cell)) if isinstance(cell, str) else cell is not None


def _format_cell(cell: object) -> str:
    if cell is None:
        return BLANK
    if isinstance(cell, Estimate):
        high = cell.interval[1]
        return _format_cell(cell.value) + ("" if high is None else f" ± {high - cell.value:.3f}")
    if isinstance(cell, float):
        return f"{cell:.3f}"
    return f"{cell:,}" if isinstance(cell, int) else str(cell)


class Block(BaseModel):
    kind: Literal["text", "table", "chart"]
    # The paragraph itself, or the caption.
    text: str
    header: list[Heading] = []
    rows: list[list[str]] = []
    # Whether each column is numeric.
    numeric: list[bool] = []
    svg: str = ""
    # The label of the collapsed section that holds it on the page, if any.
    section: str = ""

    @property
    def chart(self) -> Chart:
        return Chart(self.svg)

    @property
    def spans(self) -> list[tuple[str, int]]:
        """Each group of columns and its width. Empty for a table without groups."""
        spans = [(group, len(list(members))) for group, members in groupby(heading.group for heading in self.header)]
        return spans if any(group for group, _ in spans) else []

    @property
    def markdown(self) -> str:
        if self.kind == "chart":
            return self.chart.markdown
        header = [", ".join(filter(None, heading)) for heading in self.header]
        return markdown.format_table(header, ([None if cell == BLANK else cell for cell in row] for row in self.rows))


class ExperimentResult(BaseModel):
    skipped: str | None = None
    headline: str | None = None
    # Limitations that qualify the headline, such as sampling.
    caveats: list[str] = []
    blocks: list[Block] = []
    metric_rows: list[MetricRow] = []
    # Values that downstream experiments read.
    outputs: dict[str, Any] = {}
    # By claim, then by protocol.
    verdicts: dict[str, dict[str, Verdict]] = {}

    @property
    def sections(self) -> list[tuple[str, list[Block]]]:
        return [(label, list(blocks)) for label, blocks in groupby(self.blocks, lambda block: block.section)]

    @contextmanager
    def collapse(self, label: str) -> Iterator[None]:
        """The page puts the blocks that are added inside the context into one collapsed section."""
        start = len(self.blocks)
        yield
        for block in self.blocks[start:]:
            block.section = label

    def add_verdict(self, claim: str, protocol: str, verdict: Verdict) -> None:
        self.verdicts.setdefault(claim, {})[protocol] = verdict

    def add_text(self, text: str) -> None:
        """`text` must hold no input value: it is not escaped in Markdown."""
        self.blocks.append(Block(kind="text", text=text))

    def add_caveat(self, text: str) -> None:
        self.caveats.append(text)
        self.add_text(text)

    def add_table(self, caption: str, header: Sequence[str | Heading], rows: Iterable[Sequence[object]]) -> None:
        if cells := list(rows):
            numeric = [any(map(_is_numeric, column)) for column in zip(*cells, strict=True)]
            formatted_rows = [list(map(_format_cell, row)) for row in cells]
            headings = [Heading(name) if isinstance(name, str) else name for name in header]
            self.blocks.append(Block(kind="table", text=caption, header=headings, rows=formatted_rows, numeric=numeric))

    def add_chart(self, caption: str, chart: Chart) -> None:
        self.blocks.append(Block(kind="chart", text=caption, svg=chart.svg))

    def add_metric(
        self, split: str, ranker: str, metric: str, value: Estimate | float | None, n: int = 0, side: str = ALL_SIDES
    ) -> None:
        """An Estimate supplies its own `n`. A `value` of None adds no row."""
        if isinstance(value, Estimate):
            low, high = value.interval
            self.metric_rows.append((split, ranker, metric, side, value.value, low, high, value.n))
        elif value is not None:
            self.metric_rows.append((split, ranker, metric, side, float(value), None, None, n))

    def to_markdown(self) -> dict[str, str]:
        """By label, for an asset's metadata."""
        if self.skipped:
            return {"Skipped": self.skipped}
        about = "\n\n".join(block.text for block in self.blocks if block.kind == "text")
        return {"About": about} | {block.text: block.markdown for block in self.blocks if block.kind != "text"}

    def save(self, directory: Path) -> None:
        (directory / RESULT_FILE).write_text(self.model_dump_json(), encoding="utf-8")

    @classmethod
    def load(cls, directory: Path) -> ExperimentResult:
        return cls.model_validate_json((directory / RESULT_FILE).read_bytes())
