"""Compares a dataset's reviews with the published ones: what changed, and whether too much was lost."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from reviewrank_dagster.core.database import scan_parquet
from reviewrank_dagster.core.schemas import ITEM_ATTRIBUTES, TEXT_KEY

# Fewer reviews or votes than this can leave a small dataset without anything being wrong.
MIN_LOSS_COUNT = 10
# The text is compared by its hash. An item's attributes are not part of a review.
UNCOMPARED_COLUMNS = {"review_id", "text", *(column.name for column in ITEM_ATTRIBUTES)}


@dataclass(frozen=True)
class ChangeCounts:
    added: int
    updated: int
    unchanged: int
    withdrawn: int


@dataclass(frozen=True)
class Loss:
    """Of the `published_count` reviews or votes, `lost_count` are gone without having been taken down."""

    unit: str
    published_count: int
    lost_count: int

    def exceeds(self, max_share: float) -> bool:
        return self.lost_count >= MIN_LOSS_COUNT and self.lost_count > max_share * self.published_count


@dataclass(frozen=True)
class Overlap:
    """Of the `previous_count` reviews in one version of a file, the next version has `shared_count`."""

    name: str
    previous_count: int
    shared_count: int


@dataclass(frozen=True)
class Comparison:
    counts: ChangeCounts
    losses: list[Loss]
    # The files in the raw directory that were overwritten by one that has under half of their reviews.
    overwritten_files: list[Overlap]


def _read_review_keys(directory: Path, columns: Collection[str]) -> pl.DataFrame:
    """The hashes are compared within this process only, as Polars does not keep them stable."""
    return (
        scan_parquet(directory / "reviews.parquet")
        .select(
            TEXT_KEY,
            id_hash=pl.col("review_id").hash(),
            item_hash=pl.col("item_id").hash(),
            user_hash=pl.when(pl.col("user_id").is_not_null()).then(pl.col("user_id").hash()),
            row_hash=pl.struct(*columns).hash(),
            votes=pl.coalesce("total_votes", "helpful_votes", 0),
        )
        .collect(engine="streaming")
    )


def _scan_lineage(directory: Path) -> pl.LazyFrame:
    return scan_parquet(directory / "lineage.parquet").with_columns(id_hash=pl.col("review_id").hash())


def _find_overwritten_files(previous_directory: Path, directory: Path, reassigned_ids: pl.Series) -> list[Overlap]:
    # A release of stored format 1 has no lineage.
    if not (previous_directory / "lineage.parquet").exists():
        return []
    previous_rows, rows = (
        _scan_lineage(path).drop_nulls("dropped_file").select("dropped_file", "entry_id", "id_hash").unique()
        for path in (previous_directory, directory)
    )
    entries = rows.select("dropped_file", current_entry_id="entry_id").unique()
    shared_rows = rows.filter(~pl.col("id_hash").is_in(reassigned_ids.implode())).select(
        "dropped_file", "id_hash", is_shared=True
    )
    overlaps = (
        previous_rows.join(entries, on="dropped_file")
        .filter(pl.col("entry_id") != pl.col("current_entry_id"))
        .join(shared_rows, on=["dropped_file", "id_hash"], how="left")
        .group_by("dropped_file")
        .agg(previous_count=pl.len(), shared_count=pl.col("is_shared").count())
        .filter(2 * pl.col("shared_count") < pl.col("previous_count"))
    )
    return [Overlap(*row) for row in overlaps.sort("dropped_file").collect().rows()]


def compare_reviews(previous_directory: Path | None, directory: Path) -> Comparison:
    """Each directory has reviews.parquet and lineage.parquet. `previous_directory` is None before the first release."""
    review_count = scan_parquet(directory / "reviews.parquet").select(pl.len()).collect().item()
    if previous_directory is None:
        return Comparison(ChangeCounts(review_count, 0, 0, 0), [], [])
    if (previous_directory / "reviews.parquet").samefile(directory / "reviews.parquet"):
        return Comparison(ChangeCounts(0, 0, review_count, 0), [], [])
    previous_schema, schema = (
        scan_parquet(path / "reviews.parquet").collect_schema() for path in (previous_directory, directory)
    )
    columns = [name for name, dtype in schema.items() if previous_schema.get(name) == dtype]
    previous_keys, keys = (
        _read_review_keys(path, [name for name in columns if name not in UNCOMPARED_COLUMNS])
        for path in (previous_directory, directory)
    )
    matches = previous_keys.join(keys, on="id_hash", suffix="_now")
    # An id that now names a plainly different review does not preserve the published one.
    is_reassigned = pl.col(TEXT_KEY).ne_missing(pl.col(f"{TEXT_KEY}_now")) & (
        (pl.col("item_hash") != pl.col("item_hash_now")) | (pl.col("user_hash") != pl.col("user_hash_now"))
    ).fill_null(False)
    reassigned_ids, matches = matches.filter(is_reassigned)["id_hash"], matches.filter(~is_reassigned)
    removed, added = (frame.join(matches, on="id_hash", how="anti") for frame in (previous_keys, keys))
    updated_count = int((matches["row_hash"] != matches["row_hash_now"]).sum())
    counts = ChangeCounts(len(added), updated_count, len(matches) - updated_count, len(removed))

    takedowns = _scan_lineage(directory).filter(pl.col("withdrawal") != "replaced").select("id_hash").collect()
    missing = removed.join(takedowns, on="id_hash", how="anti")
    # A derived id changes with the settings that parse the item, the author or the date.
    renamed = added.join(missing, on=TEXT_KEY, how="semi")
    renamed_count = min(len(renamed), len(missing.join(added, on=TEXT_KEY, how="semi")))
    lost_vote_count = int(
        pl.concat([missing["votes"], matches["votes"], -matches["votes_now"], -renamed["votes"]]).sum()
    )
    losses = [
        Loss("reviews", len(previous_keys), len(missing) - renamed_count),
        Loss("votes", int(previous_keys["votes"].sum()), lost_vote_count),
    ]
    return Comparison(counts, losses, _find_overwritten_files(previous_directory, directory, reassigned_ids))


def compute_overlap(
    directory: Path, name: str, previous_entry_ids: Collection[int], entry_ids: Collection[int]
) -> Overlap:
    """Compares two listings of one source. A review that is already withdrawn cannot be omitted."""
    rows = _scan_lineage(directory).filter(pl.col("is_review"))
    previous_ids, ids = (
        rows.filter(pl.col("entry_id").is_in(list(listed_ids))).select("id_hash", "withdrawal").unique().collect()
        for listed_ids in (previous_entry_ids, entry_ids)
    )
    omitted_count = previous_ids.join(ids, on="id_hash", how="anti")["withdrawal"].null_count()
    shared_count = len(previous_ids.join(ids, on="id_hash", how="semi"))
    return Overlap(name, shared_count + omitted_count, shared_count)
