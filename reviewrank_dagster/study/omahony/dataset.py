"""Labels and balances the reviews, and describes them: Tables 1 and 2, and Figure 2."""

import polars as pl

from reviewrank_dagster.evaluation.confidence_intervals import estimate_mean
from reviewrank_dagster.evaluation.metrics import HELPFUL_SHARE, MIN_VOTES
from reviewrank_dagster.features.catalog import FEATURES
from reviewrank_dagster.models.labels import Target
from reviewrank_dagster.report.charts import Bar, build_bar_chart, build_line_chart
from reviewrank_dagster.study.claims import decide_superiority
from reviewrank_dagster.study.experiments import LEAK_FREE, ExperimentContext
from reviewrank_dagster.study.instances import Instances, deduplicate_texts, write_instances
from reviewrank_dagster.study.omahony import published
from reviewrank_dagster.study.results import ExperimentResult, InsufficientDataError

MIN_PER_CLASS, MAX_PER_CLASS = 30, 10_000
HELPFULNESS = Target("helpful", "share").label
SIDES = ("favourable", "critical")
# The paper's threshold, whatever the settings for picks. Null without a rating.
SIDE = pl.when(pl.col("stars") >= 4).then(pl.lit(SIDES[0])).when(pl.col("stars") < 4).then(pl.lit(SIDES[1]))
FEATURE_TITLES = {feature.name: f"{feature.label} ({feature.omahony})" for feature in FEATURES if feature.omahony} | {
    "user_number": "User id",
    "item_number": "Item id",
    "day": "Date",
}


def format_split_name(protocol: str) -> str:
    return f"omahony:{protocol}"


def load_instances(context: ExperimentContext) -> Instances:
    return Instances(context.input_directories["omahony_dataset"], FEATURE_TITLES)


def sample_balanced_classes(reviews: pl.DataFrame) -> pl.DataFrame:
    labelled = deduplicate_texts(reviews.filter(pl.col("total_votes") >= MIN_VOTES, HELPFULNESS.is_not_null()))
    labelled = labelled.with_columns(label=HELPFULNESS >= HELPFUL_SHARE)
    helpful_count = int(labelled["label"].sum())
    if (minority_count := min(helpful_count, len(labelled) - helpful_count)) < MIN_PER_CLASS:
        raise InsufficientDataError(
            f"Of the reviews with text and {MIN_VOTES} votes or more, {helpful_count:,} are helpful and "
            f"{len(labelled) - helpful_count:,} are not. The experiments need {MIN_PER_CLASS} of each."
        )
    return labelled.filter(pl.int_range(pl.len()).over("label") < min(minority_count, MAX_PER_CLASS))


def _add_size_table(result: ExperimentResult, raw: pl.DataFrame, sampled: pl.DataFrame) -> None:
    rows: list[tuple] = []
    for name, reviews in (("raw", raw), ("balanced", sampled)):
        sizes = (reviews["user_id"].drop_nulls().n_unique(), reviews["item_id"].n_unique(), len(reviews))
        per_author = reviews.drop_nulls("user_id").group_by("user_id").len()
        rows.append((f"This data, {name}", *sizes, per_author.select(pl.median("len").cast(pl.Int64)).item()))
        for metric, size in zip(("authors", "items", "reviews"), sizes, strict=True):
            result.add_metric(format_split_name("data"), name, metric, size, len(reviews))
    rows += [(f"Paper, {city}, raw", *sizes, published.MEDIAN_PER_AUTHOR) for city, sizes in published.RAW.items()]
    rows += [(f"Paper, {city}, balanced", *sizes, None) for city, sizes in published.BALANCED.items()]
    header = ["Reviews of", "Authors", "Items", "Reviews", "Median per author"]
    result.add_table("Tables 1 and 2: the raw and the balanced data", header, rows)


def _add_rating_figures(result: ExperimentResult, reviews: pl.DataFrame) -> None:
    votes = pl.col("total_votes")
    rated = reviews.drop_nulls("stars").group_by(pl.col("stars").round(mode="half_away_from_zero").cast(pl.Int64))
    table = rated.agg(
        reviews=pl.len(),
        with_a_vote=(votes >= 1).sum(),
        with_five_votes=(votes >= MIN_VOTES).sum(),
        mean_votes=votes.filter(votes >= 1).mean(),
        mean_helpfulness=HELPFULNESS.mean().round(9),
    ).sort("stars")
    if table.is_empty():
        result.add_text("Figure 2 is skipped: no review has a star rating.")
        return
    for row in table.iter_rows(named=True):
        for metric in table.columns[1:]:
            result.add_metric(
                format_split_name("data"), "raw", f"{metric}:{row['stars']} stars", row[metric], row["reviews"]
            )
    header = ["Stars", "Reviews", "With a vote", "With five votes", "Mean votes, if any", "Mean helpfulness"]
    result.add_table("Figure 2: reviews, votes and helpfulness by star rating", header, table.rows())
    counts = dict(zip(table.columns[1:4], ("All reviews", "With a vote", "With five votes"), strict=True))
    lines = {label: table.select("stars", column).rows() for column, label in counts.items()}
    result.add_chart(
        "Figure 2a: reviews by stars", build_line_chart("Reviews", lines, "Stars", "Reviews", "{:,.0f}", "{:g}")
    )
    for column, title in (("mean_votes", "Votes per voted review"), ("mean_helpfulness", "Mean helpfulness")):
        if bars := [
            Bar(f"{stars}-star reviews", value) for stars, value in table.select("stars", column).drop_nulls().rows()
        ]:
            result.add_chart(f"Figure 2b: {title.lower()}", build_bar_chart(title, bars, axis_title=title))
    result.add_text("In the paper's Las Vegas data, helpfulness rises from 0.63 at one star to 0.87 at five.")


def _add_rating_verdict(result: ExperimentResult, reviews: pl.DataFrame) -> None:
    rows = reviews.select(item=pl.col("item_id").rank("dense"), side=SIDE, helpfulness=HELPFULNESS).drop_nulls()
    rows = rows.sort("item", "helpfulness")
    favourable, critical = (
        estimate_mean(side_rows["helpfulness"].to_numpy(), side_rows["item"].to_numpy(), len(reviews) + 1)
        for side_rows in (rows.filter(side=side) for side in SIDES)
    )
    if favourable and critical:
        verdict = decide_superiority("Mean helpfulness", favourable, {"critical reviews": critical})
        result.add_verdict("ratings", LEAK_FREE, verdict)


def build_dataset(context: ExperimentContext) -> ExperimentResult:
    if context.feature_reader.statistics["vote_kind"] != "share":
        raise InsufficientDataError(
            "These experiments need down votes as well as up votes, and this dataset has none or few."
        )
    columns = ["position", "user_id", "text_key", "tiebreak", "stars", "helpful_votes", "total_votes"]
    reviews = context.feature_reader.read_partition(context.partition, columns)
    sampled = sample_balanced_classes(reviews)
    write_instances(context.db, context.feature_reader, sampled, context.output_directory)
    result = ExperimentResult()
    result.add_text(
        f"A review is helpful when at least {HELPFUL_SHARE:.0%} of at least {MIN_VOTES} votes say so. Each text counts "
        f"once, and the classes are sampled down to {len(sampled) // 2:,} reviews each."
    )
    Instances(context.output_directory, FEATURE_TITLES).add_limitations(result)
    if len(sampled) == 2 * MAX_PER_CLASS:
        result.add_caveat(f"The experiments use a random sample of {MAX_PER_CLASS:,} reviews of each class.")
    _add_size_table(result, reviews, sampled)
    _add_rating_figures(result, reviews)
    _add_rating_verdict(result, reviews)
    return result
