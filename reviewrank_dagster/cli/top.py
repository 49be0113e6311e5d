"""`reviewrank top`."""

import io
import json
import sys
from itertools import batched, zip_longest
from typing import TYPE_CHECKING

import click

from reviewrank_dagster.cli.console import print_message, strip_control_characters
from reviewrank_dagster.errors import ReviewrankError
from reviewrank_dagster.storage.data_directory import DataDirectory

if TYPE_CHECKING:
    import polars as pl
    from rich.text import Text

    from reviewrank_dagster.storage.releases import Release

EXCERPT_LENGTH = 500
# On a narrower terminal the sides are stacked.
MIN_TWO_COLUMN_WIDTH = 60
SECONDARY_SIDES = ("funny", "cool")
HEADINGS = {
    "favourable": "Favourable",
    "critical": "Critical",
    "overall": "Most helpful",
    "funny": "Funniest",
    "cool": "Coolest",
}


def _format_pick(pick: dict) -> Text:
    from rich.text import Text

    attributes = (pick["stars"] and f"{pick['stars']:.3g}/5 stars", pick["date"], pick["votes"])
    lines = (
        (f"{pick['rank']}. {' | '.join(filter(None, attributes))}", "cyan"),
        (pick["title"], "bold"),
        (pick["text"], ""),
        (pick["reasons"] and f"Why: {pick['reasons']}.", "dim"),
    )
    return Text("\n").join(Text(strip_control_characters(line), style) for line, style in lines if line)


def _format_topics(topics: pl.DataFrame) -> str:
    counts = ", ".join(f"{topic} ({count:,})" for topic, count in topics.select("topic", "review_count").rows())
    return strip_control_characters(f"\nTopics: {counts}") if counts else ""


def _print_sides(picks_by_side: dict[str, list[Text]], topics: pl.DataFrame) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    console = Console(markup=False, emoji=False, highlight=False)
    column_count = 2 if console.width >= MIN_TWO_COLUMN_WIDTH else 1
    for is_secondary in (False, True):
        group = [side for side in picks_by_side if (side in SECONDARY_SIDES) == is_secondary]
        for sides in batched(group, column_count, strict=False):
            table = Table(box=box.ROUNDED, show_lines=True, expand=True)
            for side in sides:
                heading = Text.assemble(HEADINGS[side], (_format_topics(topics.filter(side=side)), "not bold"))
                table.add_column(heading, ratio=1, overflow="fold")
            for cells in zip_longest(*(picks_by_side[side] or [Text("No picks.")] for side in sides), fillvalue=Text()):
                table.add_row(*cells)
            console.print(table)


def _print_text(release: Release, item: dict, picks: pl.DataFrame, topics: pl.DataFrame, *, full: bool) -> None:
    from reviewrank_dagster.report.excerpts import read_excerpts

    if isinstance(sys.stdout, io.TextIOWrapper):
        # A character that the terminal's encoding lacks becomes "?".
        sys.stdout.reconfigure(errors="replace")
    excerpts = read_excerpts(release.get_path("reviews"), picks["review_id"], None if full else EXCERPT_LENGTH)
    picks = picks.join(excerpts, on="review_id").sort("rank")
    present_sides = set(picks["side"])
    sides = ["favourable", "critical"] if present_sides & {"favourable", "critical"} else ["overall"]
    max_counts = dict.fromkeys(sides) | {side: 1 for side in SECONDARY_SIDES if side in present_sides}
    description = ", ".join(filter(None, (item["item_name"], item["city"])))
    print_message(" ".join(f"{description} ({item['item_id']})".split()) if description else item["item_id"])
    if release.record.synthetic:
        print_message("These reviews are synthetic.")
    _print_sides(
        {side: list(map(_format_pick, picks.filter(side=side).to_dicts()[:n])) for side, n in max_counts.items()},
        topics,
    )


def _print_json(release: Release, item: dict, picks: pl.DataFrame, topics: pl.DataFrame) -> None:
    from reviewrank_dagster.core.text_reader import read_reviews
    from reviewrank_dagster.storage.export import REVIEW_DISPLAY_COLUMNS

    reviews = read_reviews(release.get_path("reviews"), picks["review_id"], REVIEW_DISPLAY_COLUMNS)
    picks = picks.join(reviews, "review_id", maintain_order="left")
    document = {
        "release": release.path.name,
        "item_id": item["item_id"],
        "item_name": item["item_name"],
        "synthetic": release.record.synthetic,
        "recommendations": json.loads(picks.write_json()),
        "topics": topics.to_dicts(),
    }
    # ASCII only, so it is valid in any encoding and holds no control character.
    click.echo(json.dumps(document))


@click.command()
@click.argument("name")
@click.argument("item")
@click.option("-n", "--picks", "max_rank", type=click.IntRange(min=1), help="Show at most this many picks a side.")
@click.option("--full", is_flag=True, help=f"Do not cut reviews after {EXCERPT_LENGTH} characters.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object, with the full texts.")
def top(name: str, item: str, max_rank: int | None, full: bool, as_json: bool) -> None:
    """Print an item's favourable and critical picks and topics, side by side.

    ITEM is an id, or part of a name. Put -- before an id that starts with a dash.

    \b
    Example:
      reviewrank top shop "camp chair" -n 1
    """
    import polars as pl

    from reviewrank_dagster.report.lookup import find_item
    from reviewrank_dagster.storage import releases
    from reviewrank_dagster.storage.export import scan_table

    release = releases.get_current_release(DataDirectory.locate().get_existing_dataset(name))
    item_row = find_item(release.scan_table("items"), item, name)
    picks, topics = (
        scan_table(release, table).filter(item_id=item_row["item_id"]).collect()
        for table in ("recommendations", "topics")
    )
    if max_rank:
        picks = picks.filter(pl.col("rank") <= max_rank)
    if as_json:
        _print_json(release, item_row, picks, topics)
    elif picks.is_empty():
        raise ReviewrankError(
            f"The item {item_row['item_id']!r} of {name!r} has no picks: no review has text and passes [picks]."
        )
    else:
        _print_text(release, item_row, picks, topics, full=full)
