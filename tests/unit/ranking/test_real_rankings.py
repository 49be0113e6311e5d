"""What the rankings must do on real votes."""

import polars as pl
from polars import col


def run_and_read_tables(cli, data_directory, source_path):
    """Returns the scored reviews and the metrics."""
    cli("run", source_path, "--name", "real")
    release_directory = data_directory.get_dataset("real").published / "current"
    reviews, scores = (pl.read_parquet(release_directory / f"{table}.parquet") for table in ("reviews", "scores"))
    cli("export", "real", "metrics", "-o", data_directory.root / "metrics.parquet")
    return scores.join(reviews, on="review_id"), pl.read_parquet(data_directory.root / "metrics.parquet")


def get_metric(metrics, metric):
    return metrics.filter(split="items", ranker="reviewrank", metric=metric, side="overall")["value"].item()


def test_hotels_are_ranked_well_without_a_leak_and_with_criticism_in_proportion(cli, data_directory, real_data):
    rows, metrics = run_and_read_tables(cli, data_directory, real_data / "hotels.tar.gz")
    assert 0.805 < get_metric(metrics, "auc") < 0.9
    assert get_metric(metrics, "calibration_error") < 0.02
    is_critical = col("stars") < 4
    shares = rows.group_by("item_id").agg(top=is_critical.filter(col("rank") <= 5).mean(), all=is_critical.mean())
    assert shares["top"].mean() / shares["all"].mean() >= 0.8


def test_new_steam_reviews_are_among_the_best_predictions(cli, data_directory, real_data):
    rows, metrics = run_and_read_tables(cli, data_directory, real_data / "steam.tar.gz")
    assert get_metric(metrics, "pairs") >= 0.65
    is_newest = col("date").rank("ordinal", descending=True) <= pl.len() / 5
    shares = rows.group_by("item_id").agg(new=is_newest.top_k_by("predicted", 10).mean())
    assert shares["new"].mean() >= 0.12
