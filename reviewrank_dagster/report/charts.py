"""Small SVG charts. A chart goes into a page as `{{ chart }}`, and into Dagster as `chart.markdown`.

leather renders them: it imports in milliseconds, takes CSS colours, and emits no script, style sheet, id or date, so
its output is embedded unmodified and equal values give equal bytes.
"""

import base64
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import cycle
from math import isfinite
from typing import Any, NamedTuple
from xml.etree import ElementTree

import leather

# In pixels. Narrow, so that the text is still readable when scaled to a phone.
WIDTH = 400
ROW_HEIGHT, BAR_THICKNESS = 40, 14
MAX_LABEL_LENGTH = 50
MAX_DOT_COUNT = 30
NON_XML_CHARACTERS = re.compile(r"[\x00-\x1f\ud800-\udfff\ufffe\uffff]")
# The variables follow the page's light or dark theme. The fallbacks apply in a standalone image.
SERIES_COLORS = ("var(--accent,#2458c5)", "#d9730d", "#1a9470", "#b65cc9", "#d64560", "#948a12")
MUTED_COLOR, TEXT_COLOR = "#8f99ab", "currentColor"
DASH_PATTERN = "5 4"

# leather is configured through the attributes of its theme module.
vars(leather.theme).update(
    background_color="none",
    margin=0.04,
    tick_color="#8884",
    zero_color=MUTED_COLOR,
    label_color=TEXT_COLOR,
    legend_color=TEXT_COLOR,
    axis_title_color=TEXT_COLOR,
    **{
        f"{element}_font_{attribute}": value
        for element in ("tick", "legend", "axis_title")
        for attribute, value in {"family": "inherit", "size": 13, "char_height": 13, "char_width": 7}.items()
    },
)
# leather wraps the legend at the image's width, although it starts right of the y axis.
leather.theme.legend_font_char_width = 9

type Point = tuple[float, float]


class Bar(NamedTuple):
    label: str
    value: float
    low: float | None = None
    high: float | None = None
    # Drawn in grey, as a baseline is beside the model.
    muted: bool = False


@dataclass(frozen=True)
class Chart:
    svg: str

    def __html__(self) -> str:
        return self.svg

    @property
    def markdown(self) -> str:
        """An image on a white background, which is readable in any theme."""
        style = "background:#fff;color:#1c2330;font-family:system-ui,sans-serif"
        image = f'<svg xmlns="http://www.w3.org/2000/svg" style="{style}"{self.svg.removeprefix("<svg")}'
        return f"![chart](data:image/svg+xml;base64,{base64.b64encode(image.encode()).decode()})"


class _ValueScale(leather.Linear):
    """Covers `values`, and projects to tenths of a pixel to keep the SVG small."""

    def __init__(self, values: Iterable[float]) -> None:
        rounded = [Decimal(f"{value:.6f}") for value in values]
        low, high = min(rounded, default=Decimal(0)), max(rounded, default=Decimal(0))
        # leather finds no ticks in a range that is tiny relative to its magnitude.
        super().__init__(low, max(high if high > low else low + 1, low + abs(low) / 10_000))

    def contains(self, value: float) -> bool:
        return True

    def project(self, value: float, range_min: float, range_max: float) -> Decimal:
        return round(super().project(value, range_min, range_max), 1)

    def build_axis(self, value_format: str, title: str | None, ticks: Sequence[float] = ()) -> leather.Axis:
        """Omits the ticks that `value_format` would round, such as 2.5 in a format without decimals."""
        exact_ticks = [
            tick for tick in self.ticks() if _extract_digits(value_format.format(float(tick))) == _extract_digits(tick)
        ]
        return leather.Axis(
            ticks or exact_ticks,
            lambda tick, *_: value_format.format(float(tick)),
            _sanitize_label(title) if title else None,
        )


class _RowScale(leather.Scale):
    """Maps a row index to a bar's centre, from the top down, with room for a caption above each bar."""

    def __init__(self, row_count: int) -> None:
        self._row_count = row_count

    def contains(self, value: float) -> bool:
        return True

    def project(self, value: float, range_min: float, range_max: float) -> int:
        return round(range_max + (range_min - range_max) * (value + 0.7) / self._row_count)

    def project_interval(self, value: float, range_min: float, range_max: float) -> tuple[int, int]:
        center = self.project(value, range_min, range_max)
        return center + BAR_THICKNESS // 2, center - BAR_THICKNESS // 2

    def ticks(self) -> list[float]:
        return []


class _NoLegend:
    """Keeps a layer out of the legend, and accepts numeric rows."""

    def legend_to_svg(self, *_: object) -> list:
        return []

    def validate_series(self, series: leather.Series) -> None:
        pass


class _Bars(_NoLegend, leather.Bars): ...


class _Line(_NoLegend, leather.Line): ...


class _Dots(_NoLegend, leather.Dots): ...


class _Captions(_NoLegend, leather.Shape):
    """Draws the third value of each row above its bar, where a long label fits on a phone."""

    def to_svg(self, width: float, height: float, x_scale: Any, y_scale: Any, series: Any, palette: Any) -> Any:
        group = ElementTree.Element("g", {"class": "captions", "fill": TEXT_COLOR, "font-size": "13"})
        for datum in series.data():
            baseline = y_scale.project(datum.y, height, 0) - BAR_THICKNESS + 2
            ElementTree.SubElement(group, "text", x="4", y=str(baseline)).text = datum.row[2]
        return group


def _extract_digits(number: object) -> str:
    return re.sub(r"\D", "", f"{number:f}" if isinstance(number, Decimal) else str(number)).strip("0")


def _sanitize_label(text: str, max_length: int = MAX_LABEL_LENGTH) -> str:
    text = NON_XML_CHARACTERS.sub(" ", text)
    return text if len(text) <= max_length else f"{text[: max_length - 1]}…"


def _render_chart(chart: leather.Chart, height: int, description: str) -> Chart:
    attributes = {"class": "chart", "role": "img", "aria-label": NON_XML_CHARACTERS.sub(" ", description)}
    root = ElementTree.Element("svg", attributes, width=str(WIDTH), height=str(height), viewBox=f"0 0 {WIDTH} {height}")
    root.append(chart.to_svg_group(WIDTH, height))
    return Chart(ElementTree.tostring(root, encoding="unicode"))


def build_bar_chart(
    title: str,
    bars: Sequence[Bar],
    value_format: str = "{:.2f}",
    *,
    axis_title: str | None = None,
    axis_max: float = 0,
    chance: float | None = None,
    chance_label: str = "Chance",
) -> Chart:
    """Horizontal bars from zero, the first on top, with whiskers from `low` to `high`.

    `title` is for screen readers and is not drawn. The axis extends at least to `axis_max`, so that charts can share
    a scale. `chance` adds a dashed line at that value.
    """
    bars = [bar for bar in bars if isfinite(bar.value)] or [Bar("No data", 0)]
    captions = []
    for bar in bars:
        suffix = f": {value_format.format(bar.value)}"
        captions.append(_sanitize_label(bar.label, MAX_LABEL_LENGTH + 4 - len(suffix)) + suffix)
    whiskers = [
        (end, index)
        for index, bar in enumerate(bars)
        if bar.low is not None and bar.high is not None and isfinite(bar.high - bar.low)
        # None breaks the line between two bars.
        for end in (bar.low, bar.high, None)
    ]
    rows = [(bar.value, index, caption) for index, (bar, caption) in enumerate(zip(bars, captions, strict=True))]
    ends = [end for end, _ in whiskers if end is not None]
    scale = _ValueScale([0, axis_max, chance or 0, *ends, *(bar.value for bar in bars)])
    chart = leather.Chart()
    chart.set_x_scale(scale)
    chart.set_x_axis(scale.build_axis(value_format, axis_title))
    chart.set_y_scale(_RowScale(len(bars)))
    chart.add_series(leather.Series(rows), _Bars(lambda row: MUTED_COLOR if bars[row.y].muted else SERIES_COLORS[0]))
    if whiskers:
        chart.add_series(leather.Series(whiskers), _Line(TEXT_COLOR))
    if chance is not None:
        name = f"{_sanitize_label(chance_label, 24)} (dashed): {value_format.format(chance)}"
        points = [(chance, -0.7), (chance, len(bars) - 0.7)]
        chart.add_line(points, name=name, stroke_color=SERIES_COLORS[1], stroke_dasharray=DASH_PATTERN)
    chart.add_series(leather.Series(rows), _Captions())
    height = ROW_HEIGHT * len(bars) + (104 if axis_title else 74)
    return _render_chart(chart, height, f"{title}. {'; '.join(captions)}")


def build_line_chart(
    title: str,
    lines: Mapping[str, Sequence[Point]],
    x_title: str,
    y_title: str,
    value_format: str = "{:.2f}",
    x_format: str | None = None,
    reference: str | None = None,
) -> Chart:
    """Lines of (x, y) points, in six colours. The line named `reference`, such as chance, is dashed and grey."""
    finite_lines = {name: [(x, y) for x, y in points if isfinite(x + y)] for name, points in lines.items()}
    finite_lines = {name: points for name, points in finite_lines.items() if points} or {"No data": [(0, 0)]}
    x_values, y_values = ({point[axis] for points in finite_lines.values() for point in points} for axis in (0, 1))
    x_scale, y_scale = _ValueScale(x_values), _ValueScale(y_values)
    is_ordinal = len(x_values) <= 10 and x_values == {min(x_values) // 1 + step for step in range(len(x_values))}
    chart, colors = leather.Chart(), cycle(SERIES_COLORS)
    chart.set_x_scale(x_scale)
    chart.set_y_scale(y_scale)
    chart.set_x_axis(x_scale.build_axis(x_format or value_format, x_title, sorted(x_values) if is_ordinal else ()))
    chart.set_y_axis(y_scale.build_axis(value_format, y_title))
    line_shape = leather.Line if len(finite_lines) > 1 else _Line
    for name, points in finite_lines.items():
        series = leather.Series(points, name=_sanitize_label(name, 38))
        if name == reference:
            chart.add_series(series, line_shape(MUTED_COLOR, stroke_dasharray=DASH_PATTERN))
            continue
        chart.add_series(series, line_shape(color := next(colors)))
        if len(points) <= MAX_DOT_COUNT:
            chart.add_series(series, _Dots(color))
    return _render_chart(chart, 280 + 12 * len(finite_lines), f"{title}. {y_title} by {x_title}")
