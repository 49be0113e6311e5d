"""A generated dataset in Yelp's layout with known causes of its votes, and a runner for experiments."""

import json
import random
from datetime import datetime, timedelta

import polars as pl
from feature_support import write_feature_tables

from reviewrank_dagster.core import database
from reviewrank_dagster.core.partitions import Partition
from reviewrank_dagster.core.schemas import METRICS
from reviewrank_dagster.core.settings.dataset import Settings
from reviewrank_dagster.sources.ingest import ingest_files
from reviewrank_dagster.study import learners, ripper, splits
from reviewrank_dagster.study.experiments import EXPERIMENTS, ExperimentContext
from reviewrank_dagster.study.ghenai import ranking, validation

# By category and rare label, the one feature that causes the label. Each category's are noise in the other.
PLANTED_FEATURES = {
    "Restaurants": {"funny": "uppercase_share", "cool": "author_fans"},
    "Shopping": {"funny": "stars", "cool": "author_friends"},
}
WORDS = (
    "table window counter street morning evening price queue basket owner corner shelf bread lamp door "
    "ordinary particular comfortable reasonable unusual good slow warm busy small bright was had felt seemed"
)
# Only n-grams can see it: it is as long as the word that it replaces.
FUNNY_WORD, NEUTRAL_WORD = "goose", "house"
MARKUP = "<img src=x onerror=alert(1)> [link](//x.invalid) | \x1b[31m"


def _generate_text(rng):
    words, uppercase_probability = rng.choices(WORDS.split(), k=rng.randint(15, 50)), rng.random() / 2
    punctuated = (word + "." * (rng.random() < 0.1) for word in words)
    return " ".join(word.upper() if rng.random() < uppercase_probability else word for word in punctuated)


def _generate_label(rng, category, text, stars, user):
    if category == "Restaurants":
        causes = {"funny": sum(map(str.isupper, text)) > 0.42 * len(text), "cool": user["fans"] > 92}
    else:
        causes = {"funny": stars == 1, "cool": user["friends"].count(",") >= 17}
    return next((label for label, is_met in causes.items() if rng.random() < (0.85 if is_met else 0.004)), "useful")


def _generate_review(rng, index, business, user):
    text, stars = _generate_text(rng), rng.choices(range(1, 6), (1, 2, 2, 3, 2))[0]
    label = _generate_label(rng, business["categories"].split(",")[0], text, stars, user)
    votes = {kind: rng.randint(0, 1) for kind in ("useful", "funny", "cool")} | {label: rng.randint(2, 7)}
    return {
        "review_id": f"review-{index}",
        "user_id": user["user_id"],
        "business_id": business["business_id"],
        "stars": float(stars),
        # A tenth were never voted on.
        **(votes if index % 10 else dict.fromkeys(votes, 0)),
        "text": f"{text} {FUNNY_WORD if label == 'funny' else NEUTRAL_WORD}",
        "date": str(datetime(2018, 1, 1) + timedelta(hours=rng.randrange(30_000))),
    }


def write_yelp(directory, review_count=2400):
    rng = random.Random(0)
    users = [
        {
            "user_id": f"author-{index}",
            "name": "Someone",
            "review_count": rng.randint(1, 200),
            "yelping_since": "2015-01-17 09:14:05",
            "friends": ", ".join(f"friend-{friend}" for friend in range(rng.randint(1, 19))),
            "fans": rng.randint(0, 99),
            "average_stars": 3.5,
            "compliment_hot": rng.randint(0, 30),
        }
        for index in range(review_count)
    ]
    businesses = [
        {
            "business_id": f"business-{index}",
            "name": f"Business {index}",
            "city": f"Town {index % 7}",
            "attributes": {f"Attribute{attribute_index}": "True" for attribute_index in range(rng.randint(1, 9))},
            "categories": ("Restaurants", "Shopping")[index % 2] + (f", {MARKUP}" if index < 4 else ""),
        }
        for index in range(80)
    ]
    checkins = [
        {"business_id": business["business_id"], "date": ", ".join(["2019-04-02 08:33:36"] * rng.randint(1, 40))}
        for business in businesses
    ]
    review_rows = [
        _generate_review(rng, index, rng.choice(businesses), rng.choice(users)) for index in range(review_count)
    ]
    directory.mkdir(parents=True)
    for kind, rows in {"user": users, "business": businesses, "checkin": checkins, "review": review_rows}.items():
        (directory / f"yelp_academic_dataset_{kind}.json").write_text("\n".join(map(json.dumps, rows)))


def add_funny_votes(reviews):
    """One review in six gets more funny votes than helpful ones."""
    is_funny = pl.int_range(pl.len()) % 6 == 0
    return reviews.with_columns(funny_votes=pl.when(is_funny).then(pl.col("helpful_votes") + 1).otherwise(0))


def reduce_search(monkeypatch):
    """Fewer and smaller models: the experiments' logic does not depend on these sizes."""
    monkeypatch.setattr(splits, "FOLD_COUNT", 2)
    monkeypatch.setattr(validation, "FOREST_SIZES", (5, 9))
    monkeypatch.setattr(ranking, "TOP_FEATURE_COUNT", 2)
    monkeypatch.setattr(ripper, "MAX_ROWS", 60)
    monkeypatch.setattr(ripper, "MAX_THRESHOLDS", 3)
    monkeypatch.setattr(learners, "BOOSTED_TREE_COUNT", 20)


def open_feature_reader(directory, reviews=None):
    """Computes the features of `reviews`, or of the files in `directory`/input, without Dagster."""
    if reviews is not None:
        (directory / "input").mkdir()
        reviews.write_parquet(directory / "input" / "reviews.parquet")
    paths = {path.name: path for path in (directory / "input").iterdir()}
    (temp_directory := directory / "temp").mkdir()
    with database.open_connection(temp_directory) as db:
        ingest_files(db, paths, Settings(), temp_directory, directory)
    return write_feature_tables(directory)


def run_experiments(reader, output_directory, names=None, partition=None, **settings):
    """Runs the experiments in `names`, or all of them, without Dagster. Returns their results by name."""
    results = {}
    with database.open_connection(None) as db:
        for experiment in (experiment for experiment in EXPERIMENTS if not names or experiment.name in names):
            (directory := output_directory / experiment.name).mkdir(parents=True)
            inputs = {name: output_directory / name for name in experiment.dependencies}
            arguments = (partition or Partition("shop"), Settings(trees=10, **settings), db, inputs, directory)
            results[experiment.name] = experiment.run(ExperimentContext(reader, *arguments))
            results[experiment.name].save(directory)
    return results


def collect_metrics(results):
    rows = [("", *row) for result in results.values() for row in result.metric_rows]
    return pl.DataFrame(rows, schema=METRICS.schema, orient="row")


def get_metric(metrics, **filters):
    return metrics.filter(**filters)["value"].item()
