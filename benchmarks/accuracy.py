"""Reproduces the accuracy figures in the docs, by running `reviewrank` on copies of a dataset with votes hidden.

    python benchmarks/accuracy.py PATH [--protocol items|new-reviews|few-votes|no-votes|picks]

PATH is anything that `reviewrank inspect` reads. docs/model-card.md defines the protocols and the metrics.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import zlib
from pathlib import Path

import numpy as np
import polars as pl
from pick_quality import measure_pick_quality

from reviewrank_dagster.core.schemas import VOTE_COLUMNS
from reviewrank_dagster.evaluation.metrics import ALL_SIDES, MIN_VOTES, RankingEvaluator
from reviewrank_dagster.evaluation.served_picks import hold_out_votes
from reviewrank_dagster.models.boosting import Booster
from reviewrank_dagster.models.labels import Target
from reviewrank_dagster.ranking.vote_sort import build_vote_sort_key

PROTOCOLS = ("items", "new-reviews", "few-votes", "no-votes", "picks")
FOLD_COUNT = 3
VISIBLE_VOTE_COUNT = 2
REPORTED_METRICS = {
    "pairs": ("pairs", ALL_SIDES),
    "auc": ("auc", ALL_SIDES),
    "critical": ("pick_helpfulness", "critical"),
    "favourable": ("pick_helpfulness", "favourable"),
}


def run_command(directory: Path, *arguments: str | Path) -> None:
    environment = {
        name: value for name, value in os.environ.items() if not name.startswith(("REVIEWRANK_", "DAGSTER_"))
    }
    command = [sys.executable, "-m", "reviewrank_dagster", *map(str, arguments)]
    result = subprocess.run(
        command, env=environment | {"REVIEWRANK_DATA": str(directory / "data")}, capture_output=True
    )
    if result.returncode:
        sys.exit(result.stderr.decode())


def read_reviews(path: Path) -> pl.DataFrame:
    """The `reviews` table without reposts of a review under another item, which would leak its votes."""
    with tempfile.TemporaryDirectory() as name:
        run_command(Path(name), "inspect", path, "-o", output_path := Path(name) / "reviews.parquet")
        reviews = pl.read_parquet(output_path)
    is_short = pl.col("text").str.len_chars().fill_null(0) < 40
    return reviews.filter(is_short | pl.struct("user_id", "date", "text").is_first_distinct())


def run_pipeline(reviews: pl.DataFrame, table: str = "scores", new_reviews: pl.DataFrame | None = None) -> pl.DataFrame:
    """Runs on `reviews`, shuffled because row order can leak votes. Returns `table`, or the scores of `new_reviews`."""
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        input_path, new_path, output_path = (directory / f"{stem}.parquet" for stem in ("input", "new", "output"))
        reviews.sample(fraction=1, shuffle=True, seed=0).write_parquet(input_path)
        run_command(directory, "run", input_path, "--name", "benchmark")
        if new_reviews is None:
            run_command(directory, "export", "benchmark", table, "-o", output_path)
        else:
            new_reviews.write_parquet(new_path)
            run_command(directory, "score", "benchmark", new_path, "-o", output_path)
        return pl.read_parquet(output_path)


def predict_hidden_votes(
    reviews: pl.DataFrame, masks: list[pl.Series], protocol: str, visible_votes: dict[str, pl.Series]
) -> pl.Series:
    """Each masked review's prediction, from a run in which its votes are null or `visible_votes`."""
    parts = []
    for mask in masks:
        masked = reviews.with_columns(
            pl.when(~mask).then(name).otherwise(visible_votes.get(name)).alias(name) for name in VOTE_COLUMNS
        )
        if protocol == "new-reviews":
            scores = run_pipeline(masked.filter(~mask), new_reviews=masked.filter(mask))
        else:
            scores = run_pipeline(masked)
        parts.append(scores.join(reviews.filter(mask), "review_id", "semi"))
    scores = reviews.select("review_id").join(pl.concat(parts), "review_id", "left", maintain_order="left")
    return scores["score" if visible_votes else "predicted"]


def predict_with_plain_lightgbm(rows: pl.DataFrame, masks: list[pl.Series], target: Target) -> np.ndarray:
    """LightGBM on the date and on most of O'Mahony and Smyth's social, sentiment and content features."""
    stars, text, author = pl.col("stars"), pl.col("text").str, pl.coalesce("user_id", "review_id")
    subscores = pl.concat_list(pl.col("^subscore_.*$"), pl.lit(None, pl.Float64)).list.drop_nulls().list
    features = [stars, subscores.len(), subscores.mean(), subscores.std(), pl.col("word_count"), pl.col("day")]
    features += [value.over(key) for key in (author, "item_id") for value in (pl.len(), stars.mean(), stars.std())]
    features += [text.count_matches(pattern) / text.len_chars() for pattern in (r"\p{L}", r"\p{Lu}")]
    matrix = rows.select(
        feature.cast(pl.Float64).alias(str(index)) for index, feature in enumerate(features)
    ).to_numpy()
    label = target.label if target.kind == "share" else target.votes.log1p()
    labels = rows.select(pl.when("is_labelled").then(label)).to_series().to_numpy()
    parameters = {"objective": "cross_entropy" if target.kind == "share" else "l2", "learning_rate": 0.04}
    parameters |= {"num_leaves": 24, "min_data_in_leaf": 50, "feature_fraction": 0.7}
    margins = np.zeros(len(rows))
    for mask in (mask.to_numpy() for mask in masks):
        is_training = ~mask & ~np.isnan(labels)
        margins[mask] = Booster.fit(matrix[is_training], labels[is_training], 250, parameters).predict_margins(
            matrix[mask]
        )
    return margins


def draw_visible_votes(reviews: pl.DataFrame) -> dict[str, pl.Series]:
    up_votes, total_votes = (reviews[name].fill_null(0).to_numpy() for name in ("helpful_votes", "total_votes"))
    sample_sizes = np.minimum(total_votes, VISIBLE_VOTE_COUNT)
    visible_up = np.random.default_rng(0).hypergeometric(up_votes, total_votes - up_votes, sample_sizes)
    return {"helpful_votes": pl.Series(visible_up), "total_votes": pl.Series(sample_sizes)}


def measure_predictions(reviews: pl.DataFrame, target: Target, protocol: str) -> pl.DataFrame:
    has_enough_votes = pl.col("total_votes") >= MIN_VOTES if target.kind == "share" else target.votes.is_not_null()
    rows = reviews.with_columns(
        is_labelled=(pl.col("text").is_not_null() & has_enough_votes).fill_null(False),
        word_count=pl.col("text").str.count_matches(r"\S+"),
        day=pl.col("date").dt.epoch("d").fill_null(0),
    )
    folds = pl.Series([zlib.crc32(item.encode()) % FOLD_COUNT for item in reviews["item_id"]])
    masks = [folds == fold for fold in range(FOLD_COUNT)]
    if protocol == "new-reviews":
        masks = [rows["day"] > rows.filter("is_labelled")["day"].quantile(2 / 3, "linear")]
    visible_votes = draw_visible_votes(reviews) if protocol == "few-votes" else {}
    hidden_masks = [folds.is_not_null()] if protocol == "no-votes" else masks
    rankers = {
        "random": pl.lit(0),
        "newest": pl.col("day"),
        "longest": pl.col("word_count"),
        "stars, then longest": pl.col("stars").fill_null(0) * 1e7 + pl.col("word_count"),
        "plain LightGBM": pl.Series(predict_with_plain_lightgbm(rows, masks, target)),
        "reviewrank": predict_hidden_votes(reviews, hidden_masks, protocol, visible_votes),
    }
    is_evaluated = pl.col("is_labelled") & pl.any_horizontal(masks)
    if visible_votes:
        rankers["votes"] = build_vote_sort_key(*map(pl.lit, visible_votes.values()))
        is_evaluated &= pl.col("total_votes") >= 10
    rows = rows.with_columns(
        *(pl.col(name) - votes for name, votes in visible_votes.items()),
        **rankers,
        text_key=pl.when(is_evaluated).then(0),
        is_cross_fold_duplicate=False,
        helpful_exposure=0.0,
        # The file's order decides which reviews of one day are adjacent, but never a tie between scores.
        date=pl.col("day").rank("ordinal") if rows["date"].has_nulls() else pl.col("date").rank("ordinal"),
        tiebreak=np.random.default_rng(0).permutation(len(rows)),
    )
    evaluator, results = RankingEvaluator(rows, target), []
    for ranker in rankers:
        estimates = evaluator.compute_metrics(evaluator.rows[ranker].cast(pl.Float64).to_numpy())
        values = {name: estimates[key].value for name, key in REPORTED_METRICS.items() if key in estimates}
        pairs = estimates.get(REPORTED_METRICS["pairs"])
        low, high = pairs.interval if pairs else (None, None)
        results.append({"ranker": ranker, **values, "pairs_low": low, "pairs_high": high, "pairs_n": pairs and pairs.n})
    return pl.DataFrame(results)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("path", type=Path)
    parser.add_argument("--protocol", choices=PROTOCOLS, default=PROTOCOLS[0])
    arguments = parser.parse_args()
    reviews = read_reviews(arguments.path)
    target = Target("helpful", "share" if reviews["total_votes"].sum() else "count")
    if target.kind == "count" and arguments.protocol in ("few-votes", "picks"):
        parser.error(f"--protocol {arguments.protocol} needs total_votes, which {arguments.path} does not have")
    if arguments.protocol == "picks":
        rows = hold_out_votes(reviews.with_columns(helpful_exposure=0.0), target)
        results = measure_pick_quality(rows, run_pipeline(rows.select(reviews.columns), "recommendations"))
    else:
        results = measure_predictions(reviews, target, arguments.protocol)
    with pl.Config(tbl_formatting="MARKDOWN", tbl_cols=-1, tbl_width_chars=200, float_precision=4):
        print(results)


if __name__ == "__main__":
    main()
