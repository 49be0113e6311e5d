"""Chart geometry, axes and escaping."""

import base64
from xml.etree import ElementTree

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from reviewrank_dagster.report.charts import Bar, build_bar_chart, build_line_chart


def get_tick_coordinates(root):
    ticks = root.findall(".//g[@class='axis bottom']/g/text")
    return {tick.text: float(tick.get("x")) for tick in ticks}


def test_bars_whiskers_and_the_chance_line_align_with_the_axis():
    chart = build_bar_chart("AUC", [Bar("model", 0.75, 0.5, 1), Bar("baseline", 0.25, muted=True)], chance=0.5)
    root = ElementTree.fromstring(chart.svg)
    ticks = get_tick_coordinates(root)
    first, second = root.findall(".//g[@class='series bars']/rect")
    assert [float(bar.get("width")) for bar in (first, second)] == [ticks["0.75"], ticks["0.25"]]
    assert float(first.get("y")) < float(second.get("y")) and first.get("fill") != second.get("fill")
    whisker, chance = ([float(x) for x in path.get("d").split()[1::3]] for path in root.iter("path"))
    assert whisker == [ticks["0.50"], ticks["1.00"]] and chance == [ticks["0.50"]] * 2
    assert {"model: 0.75", "baseline: 0.25", "Chance (dashed): 0.50"} <= set(root.itertext())


def test_an_integer_axis_has_no_rounded_ticks():
    root = ElementTree.fromstring(build_bar_chart("Items", [Bar("a", 2)], "{:,.0f}").svg)
    ticks = get_tick_coordinates(root)
    assert sorted(ticks) == ["0", "1", "2"] and ticks["1"] == pytest.approx(ticks["2"] / 2)


def test_only_the_reference_line_is_dashed():
    lines = {"Forest": [(1, 0.6), (2, 0.7)], "Chance": [(1, 0.5), (2, 0.5)]}
    root = ElementTree.fromstring(build_line_chart("", lines, "Features", "AUC", "{:.2f}", "{:g}", "Chance").svg)
    assert [bool(path.get("stroke-dasharray")) for path in root.iter("path")] == [False, True]
    assert {"Forest", "Chance", "Features", "AUC", "1", "2"} <= set(root.itertext())


@given(st.text(), st.floats(-1e9, 1e9) | st.just(float("nan")))
@example("<script>alert(1)</script>\x00", 0.0)
def test_any_label_and_value_give_the_same_valid_svg_twice(label, value):
    def build_charts():
        return (
            build_bar_chart(label, [Bar(label, value, value - 1, value + 1)], axis_title=label),
            build_line_chart(label, {label: [(value, value)], "empty": []}, label, label),
        )

    for chart in build_charts():
        image = ElementTree.fromstring(base64.b64decode(chart.markdown.split("base64,")[1][:-1]))
        assert {node.tag.split("}")[1] for node in image.iter()} <= {
            "svg",
            "g",
            "rect",
            "path",
            "circle",
            "text",
            "line",
        }
    assert build_charts() == build_charts()
