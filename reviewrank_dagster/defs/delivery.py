"""Delivers a dataset's current release to its `[[destinations]]`. It does not import Dagster."""

from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial

import polars as pl

from reviewrank_dagster.connectors.failures import call_connector
from reviewrank_dagster.core.environment import get_variable
from reviewrank_dagster.core.settings.connectors import DestinationSettings
from reviewrank_dagster.core.settings.dataset import Settings
from reviewrank_dagster.errors import ReviewrankError
from reviewrank_dagster.storage import releases
from reviewrank_dagster.storage.data_directory import Dataset
from reviewrank_dagster.storage.export import scan_table
from reviewrank_dagster.storage.files import compute_fingerprint, read_json

# In the dataset's published directory: a receipt for each destination that has the current release.
RECEIPTS_FILE = "deliveries.json"


@dataclass
class DeliverySummary:
    written_row_count: int = 0
    deleted_row_count: int = 0


def is_delivery_pending(dataset: Dataset, settings: Settings) -> bool:
    """Reads local files only."""
    if not settings.destinations or not (release := releases.find_current_release(dataset)):
        return False
    receipts = read_json(dataset.published / RECEIPTS_FILE, [])
    return any(_compute_receipt(release, destination) not in receipts for destination in settings.destinations)


def deliver_current_release(dataset: Dataset, settings: Settings) -> DeliverySummary:
    """A failing destination does not keep the release from the others. The caller holds the dataset's run lock."""
    summary, receipts, failures = DeliverySummary(), [], []
    if not settings.destinations:
        return summary
    release = releases.get_current_release(dataset)
    for index, destination in enumerate(settings.destinations):
        try:
            label = f"destinations[{index}] ({destination.label})"
            call_connector(label, partial(_deliver_release, dataset, release, destination, summary))
            receipts.append(_compute_receipt(release, destination))
        except ReviewrankError as error:
            failures.append(str(error))
    dataset.data_directory.save_json(dataset.published / RECEIPTS_FILE, receipts)
    if failures:
        raise ReviewrankError(" ".join([*failures, f"Release {release.path.name} is kept; the next run delivers it."]))
    return summary


def _deliver_release(
    dataset: Dataset, release: releases.Release, destination: DestinationSettings, summary: DeliverySummary
) -> None:
    from reviewrank_dagster.connectors import postgres_destination

    published_at = datetime.fromtimestamp(release.record.published_at, UTC)
    row = postgres_destination.ReleaseRow(dataset.name, release.path.name, release.record.model.name, published_at)
    tables = {table.name: scan_table(release, table.name) for table in postgres_destination.DELIVERED_TABLES}
    result = postgres_destination.deliver_release(destination, row, tables)
    summary.written_row_count += result.written_row_count
    summary.deleted_row_count += result.deleted_row_count


def clear_destinations(dataset: Dataset, settings: Settings) -> None:
    """For a dataset whose last review was withdrawn, which has no release to deliver."""
    for index, destination in enumerate(settings.destinations):
        call_connector(
            f"destinations[{index}] ({destination.label})", partial(_deliver_empty_tables, dataset, destination)
        )


def _deliver_empty_tables(dataset: Dataset, destination: DestinationSettings) -> None:
    from reviewrank_dagster.connectors import postgres_destination

    row = postgres_destination.ReleaseRow(dataset.name, "none", "none", datetime.now(UTC))
    tables = {table.name: pl.LazyFrame(schema=table.schema) for table in postgres_destination.DELIVERED_TABLES}
    postgres_destination.deliver_release(destination, row, tables)


def _compute_receipt(release: releases.Release, destination: DestinationSettings) -> str:
    url = destination.url or get_variable(destination.url_env or "") or ""
    # Only the host and database: a hash of the password could be attacked offline.
    address = url.rpartition("@")[2].partition("?")[0]
    return compute_fingerprint(address, destination.schema_name, release.path.name, release.record.published_at)
