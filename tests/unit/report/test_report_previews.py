from datetime import UTC, datetime

import polars as pl
from markdown_it import MarkdownIt

from reviewrank_dagster.report.previews import LookupTables, preview_rows

ITEM_ID, ITEM_NAME = "a b/(1)&#", "Chair](https://example.com) | *x*"
REVIEWS = pl.LazyFrame(
    {
        "review_id": ["r1", "r2", "r3"],
        "item_id": ["0", ITEM_ID, ITEM_ID],
        "stars": [None, 5.0, 2.5],
        "date": [datetime(2024, 3, day, tzinfo=UTC) for day in (1, 2, 3)],
        "text": "Private text",
    }
)
TABLES = LookupTables(
    pl.LazyFrame({"item_id": ["0", ITEM_ID], "item_name": [None, ITEM_NAME]}),
    REVIEWS,
    pl.LazyFrame(
        {
            "item_id": ITEM_ID,
            "side": "critical",
            "rank": [3, 2, 1],
            "topic": ["legs", "price", "rust"],
            "quote": "Private",
        }
    ),
    pl.LazyFrame({"review_id": ["r1", "r2", "r3"], "topic_mask": [0, 0, 0b101]}),
    "/reports/shop/shop__all__all.html",
)
RECOMMENDATIONS = pl.LazyFrame(
    [
        ("0", "overall", 1, "r1"),
        (ITEM_ID, "critical", 1, "r3"),
        (ITEM_ID, "favourable", 1, "r2"),
        (ITEM_ID, "overall", 1, "r2"),
    ],
    ["item_id", "side", "rank", "review_id"],
    orient="row",
)


def test_a_preview_of_picks_names_and_links_the_item_and_has_no_review_text():
    preview = preview_rows("recommendations", RECOMMENDATIONS, TABLES).markdown["preview"]
    cells = [token for token in MarkdownIt().enable("table").parse(preview) if token.type == "inline"]
    rows = [
        ["".join(child.content for child in cell.children) for cell in cells[start : start + 6]]
        for start in (0, 6, 12, 18)
    ]
    name = ITEM_NAME.replace("|", "¦")
    assert rows == [
        ["item", "side", "stars", "date", "review id", "topics"],
        [name, "critical", "2.5", "3 Mar 2024", "r3", "rust, legs"],
        [name, "favourable", "5", "2 Mar 2024", "r2", ""],
        ["0", "overall", "", "1 Mar 2024", "r1", ""],
    ]
    links = [child.attrs["href"] for cell in cells for child in cell.children if child.type == "link_open"]
    item_url = f"{TABLES.report_url}#item=a%20b%2F%281%29%26%23"
    assert links == [item_url, item_url, f"{TABLES.report_url}#item=0"]
    assert "Private" not in preview


def test_an_empty_table_has_no_preview():
    assert preview_rows("recommendations", RECOMMENDATIONS.clear(), TABLES).markdown == {}
