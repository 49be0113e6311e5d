"""`reviewrank export`."""

import shlex
import sys
from pathlib import Path

import click

from reviewrank_dagster.errors import ReviewrankError
from reviewrank_dagster.storage.data_directory import DataDirectory, Dataset

PAGES = ("report", "study")


def _find_page(dataset: Dataset, page_type: str, partition: str | None) -> Path:
    from reviewrank_dagster.core.partitions import get_dataset_partition_key
    from reviewrank_dagster.storage import releases

    dataset_key, name = get_dataset_partition_key(dataset.name), shlex.quote(dataset.name)
    key = partition or dataset_key
    get_path = releases.get_report_path if page_type == "report" else releases.get_study_path
    pages = {page.stem: page for page in sorted(get_path(dataset, dataset_key).parent.glob("*.html"))}
    if key in pages:
        return pages[key]
    if page_type == "report":
        command = f"run --name {name}{'' if key == dataset_key else ' --all-partitions'}"
    else:
        command = f"study {name}{'' if key == dataset_key else f' --partition {shlex.quote(key)}'}"
    alternatives = f" There is one for: {', '.join(pages)}." if pages else ""
    raise ReviewrankError(f"{dataset.name!r} has no {page_type} for {key}. Run `reviewrank {command}`.{alternatives}")


@click.command()
@click.argument("name")
@click.argument("table")
@click.option(
    "-o",
    "--output",
    required=True,
    type=click.Path(path_type=Path, allow_dash=True),
    help="Ends in .parquet, .csv or .jsonl for a table, and in .html for a page. - prints JSON lines.",
)
@click.option("--partition", help="For report and study: a city's or category's key, such as hotels__berlin__all.")
def export(name: str, table: str, output: Path, partition: str | None) -> None:
    """Write one of a dataset's published tables, or an HTML page.

    TABLE is reviews, users, items, problems, features, scores, recommendations, topics, changes or metrics, or for a
    page, report or study.

    \b
    Example:
      reviewrank export shop recommendations -o picks.csv
      reviewrank export shop report -o report.html
      reviewrank export shop changes -o - | jq .cause
    """
    from reviewrank_dagster.storage import releases
    from reviewrank_dagster.storage.export import (
        OPTIONAL_TABLES,
        scan_table,
        stream_json_lines,
        write_page,
        write_table,
    )

    dataset = DataDirectory.locate().get_existing_dataset(name)
    table_names = dict.fromkeys((*releases.RELEASED_TABLES, *OPTIONAL_TABLES, "metrics", *PAGES))
    if table not in table_names:
        raise ReviewrankError(f"There is no table {table!r}. Choose from {', '.join(table_names)}.")
    if table in PAGES:
        write_page(_find_page(dataset, table, partition), output)
        return
    if partition:
        raise ReviewrankError(f"--partition is for {' and '.join(PAGES)}. A table covers the whole dataset.")
    if table == "metrics":
        rows = releases.scan_all_metrics(dataset)
    else:
        rows = scan_table(releases.get_current_release(dataset), table)
    if output == Path("-"):
        stream_json_lines(rows, sys.stdout.buffer)
    else:
        write_table(rows, output)
