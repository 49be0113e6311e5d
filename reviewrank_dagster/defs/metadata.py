"""What Dagster's UI shows of each materialization. Nothing here holds a review's text or its author."""

import shlex
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal
from urllib.parse import quote

import dagster as dg
import polars as pl

from reviewrank_dagster.core.database import select_matching
from reviewrank_dagster.core.environment import get_environment
from reviewrank_dagster.core.partitions import Partition
from reviewrank_dagster.core.schemas import Table
from reviewrank_dagster.defs.partition_run import PartitionRun
from reviewrank_dagster.report import previews
from reviewrank_dagster.storage.artifact_cache import Artifact

# Built once per dataset. A city's or category's materialization shows its slice of them.
SLICED_STEPS = ("reviews", "features", "scores", "recommendations", "topics")
REPORT_LINK_ASSETS = ("recommendations", "topics", "release", "report")
ITEM_LINK_ASSETS = ("scores", "recommendations", "topics", "changes")
_declared_tables: dict[str, Table] = {}


@dataclass(frozen=True)
class Slice:
    partition: Partition
    item_ids: pl.Series
    reviews: Artifact


def declare_table(table: Table) -> dict[str, Any]:
    """The asset's definition metadata. The schema is stored once there, not with each materialization."""
    _declared_tables[table.name] = table
    columns = [dg.TableColumn(column.name, str(column.dtype), column.description or None) for column in table.columns]
    return {"dagster/column_schema": dg.TableSchema(columns)}


def get_declared_table(spec: dg.AssetSpec) -> Table | None:
    return _declared_tables.get(spec.key.path[0])


def get_page_url(kind: Literal["reports", "studies"], dataset_name: str, partition_key: str) -> str:
    """Served by `reviewrank ui`. Relative unless REVIEWRANK_UI_URL is set, so that it works behind a proxy."""
    return f"{(get_environment().ui_url or '').rstrip('/')}/{kind}/{quote(dataset_name)}/{quote(partition_key)}.html"


def _select_slice(name: str, rows: pl.LazyFrame, partition_slice: Slice) -> tuple[pl.LazyFrame, pl.LazyFrame] | None:
    """The partition's rows to count, and those to preview. None for a table without items."""
    if "item_id" in rows.collect_schema():
        rows = select_matching(rows, partition_slice.item_ids)
        return rows, rows
    if name != "features":
        return None
    # Features are aligned by row with the reviews, and do not name the item.
    indices = (
        select_matching(partition_slice.reviews.scan().with_row_index(), partition_slice.item_ids)
        .select("index")
        .collect()
    )
    first_rows = (rows.slice(index, 1) for index in indices.head(previews.ROW_COUNT).to_series())
    return indices.lazy(), pl.concat([rows.clear(), *first_rows])


def _find_lookup_tables(run: PartitionRun, asset_name: str) -> previews.LookupTables | None:
    """Reads the dataset's latest artifacts, because a preview names items whatever its asset's dependencies are."""
    state = run.read_state(run.dataset_key)
    reviews, topics, scores = (state.find_artifact(run.dataset, name) for name in ("reviews", "topics", "scores"))
    if reviews is None:
        return None
    report_url = (
        get_page_url("reports", run.dataset.name, run.partition_key) if asset_name in ITEM_LINK_ASSETS else None
    )
    tables = previews.LookupTables(reviews.scan("items"), reviews.scan(), report_url=report_url)
    if asset_name == "recommendations" and topics and scores:
        return replace(tables, topics=topics.scan(), ranking_state=scores.scan("ranking_state"))
    return tables


def _build_previews(run: PartitionRun, artifact: Artifact, rows: pl.LazyFrame | None) -> Iterator[previews.Preview]:
    if artifact.name == "model" and artifact.metadata["trained"]:
        yield previews.preview_model(artifact.metadata["importance"])
    if rows is None:
        return
    if artifact.name == "metrics":
        yield previews.preview_metrics(rows.collect(), run.settings.synthetic)
    if artifact.name in previews.PREVIEW_COLUMNS:
        yield previews.preview_rows(artifact.name, rows, _find_lookup_tables(run, artifact.name))
    if artifact.name == "recommendations":
        yield previews.preview_recommendations(rows)


def _describe_report(run: PartitionRun) -> dict[str, Any]:
    command = ["reviewrank", "export", run.dataset.name, "report", "-o", "report.html"]
    return {
        "report": dg.MetadataValue.url(get_page_url("reports", run.dataset.name, run.partition_key)),
        "to_save_the_report": shlex.join(
            command if run.is_dataset_level else [*command, "--partition", run.partition_key]
        ),
    }


def describe_artifact(run: PartitionRun, artifact: Artifact, partition_slice: Slice | None) -> dict[str, Any]:
    scalars = {name: value for name, value in artifact.metadata.items() if isinstance(value, int | float | str)}
    # The UI lists the entries in this order.
    metadata: dict[str, Any] = _describe_report(run) if artifact.name in REPORT_LINK_ASSETS else {}
    rows = None
    if artifact.path.exists():
        rows = counted_rows = artifact.scan()
        if partition_slice and (sliced := _select_slice(artifact.name, rows, partition_slice)):
            counted_rows, rows = sliced
            scalars = {f"dataset_{name}": value for name, value in scalars.items()}
            metadata["slice"] = f"The rows of {partition_slice.partition.title}."
        metadata["dagster/row_count"] = counted_rows.select(pl.len()).collect().item()
    for preview in _build_previews(run, artifact, rows):
        metadata |= {label: dg.MetadataValue.md(text) for label, text in preview.markdown.items()} | preview.numbers
    for label, text in artifact.metadata.get("markdown", {}).get(artifact.name, {}).items():
        metadata[label] = dg.MetadataValue.md(text)
    return {**metadata, **scalars, "reused": artifact.is_reused, "seconds_to_build": round(artifact.record.seconds, 2)}
