"""Labels the reviews by their votes, and describes them: Table 1 and Figure 2."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from reviewrank_dagster.core.database import scan_parquet
from reviewrank_dagster.features.catalog import FEATURES
from reviewrank_dagster.report.charts import Bar, build_bar_chart
from reviewrank_dagster.study import splits
from reviewrank_dagster.study.experiments import ExperimentContext
from reviewrank_dagster.study.ghenai import published
from reviewrank_dagster.study.instances import Fold, Instances, deduplicate_texts, write_instances
from reviewrank_dagster.study.results import ExperimentResult, InsufficientDataError

VOTE_COLUMNS_BY_CLASS = {"useful": "helpful_votes", "funny": "funny_votes", "cool": "cool_votes"}
MAX_REVIEWS, MIN_REVIEWS, MIN_PER_CLASS = 20_000, 100, 10
# The paper requires five votes in its large category and one in its small one.
MIN_VOTES_WHEN_LARGE = 5
TOP_CATEGORIES = 15
FEATURE_TITLES = {feature.name: f"{feature.label} ({feature.ghenai[0]})" for feature in FEATURES if feature.ghenai}


def format_split_name(protocol: str, part: str | None = None) -> str:
    return ":".join(filter(None, ("ghenai", protocol, part)))


@dataclass(frozen=True)
class Task:
    instances: Instances
    classes: list[str]

    @classmethod
    def load(cls, context: ExperimentContext) -> Task:
        directory = context.input_directories["ghenai_dataset"]
        return cls(Instances(directory, FEATURE_TITLES), ExperimentResult.load(directory).outputs["classes"])

    def build_holdout(self, protocol: str) -> Fold:
        """The 80/20 split. The last fold is the test set, as the first holds the largest item."""
        labels, groups = self.instances.labels, self.instances.get_groups(protocol)
        return self.instances.build_fold(
            protocol, *splits.split_k_fold(np.arange(len(labels)), labels, groups, fold_count=5)[-1]
        )

    def build_folds(self, protocol: str) -> list[Fold]:
        """Ten folds within the 80%."""
        return self.instances.build_folds(protocol, self.build_holdout(protocol).train)


def add_labels(reviews: pl.DataFrame, classes: list[str]) -> pl.DataFrame:
    """Adds `votes`, their sum, and `label`, the index of the class with the most, or null where two tie."""
    columns = [pl.col(VOTE_COLUMNS_BY_CLASS[name]) for name in classes]
    is_maximum = [column == pl.max_horizontal(columns) for column in columns]
    label = pl.coalesce(pl.when(condition).then(class_index) for class_index, condition in enumerate(is_maximum))
    return reviews.drop_nulls([VOTE_COLUMNS_BY_CLASS[name] for name in classes]).with_columns(
        votes=pl.sum_horizontal(columns), label=pl.when(pl.sum_horizontal(is_maximum) == 1).then(label)
    )


def get_default_min_votes(labelled: pl.DataFrame) -> int:
    well_voted = labelled.drop_nulls("label").filter(pl.col("votes") >= MIN_VOTES_WHEN_LARGE)
    return MIN_VOTES_WHEN_LARGE if len(well_voted) >= MAX_REVIEWS else 1


def _count_labels(rows: pl.DataFrame, classes: list[str]) -> dict[str, int]:
    return dict(zip(classes, np.bincount(rows["label"].to_numpy(), minlength=len(classes)).tolist(), strict=True))


def sample_labelled_reviews(labelled: pl.DataFrame, classes: list[str], requirement: str) -> pl.DataFrame:
    """The first MAX_REVIEWS rows. `requirement` names, for the error message, what a review needed for its label."""
    sampled = labelled.head(MAX_REVIEWS)
    counts = _count_labels(sampled, classes)
    if len(sampled) < MIN_REVIEWS or sorted(counts.values())[-2] < MIN_PER_CLASS:
        class_sizes = ", ".join(f"{count:,} are {label}" for label, count in counts.items())
        raise InsufficientDataError(
            f"Of the reviews with text and {requirement}, {class_sizes}. "
            f"The experiments need {MIN_REVIEWS} reviews, and {MIN_PER_CLASS} in each of two classes."
        )
    return sampled


def _add_size_table(result: ExperimentResult, subsets: dict[str, pl.DataFrame], classes: list[str]) -> None:
    rows: list[tuple] = []
    for name, reviews in subsets.items():
        counts = _count_labels(reviews, classes)
        majority_share = max(counts.values()) / len(reviews)
        rows.append(
            (
                f"This data, {name}",
                len(reviews),
                reviews["item_id"].n_unique(),
                *map(counts.get, VOTE_COLUMNS_BY_CLASS),
                majority_share,
            )
        )
        for label, count in counts.items():
            result.add_metric(format_split_name("data"), name, f"reviews:{label}", count, len(reviews))
    rows += [(f"Paper, {name}", *sizes, sizes[2] / sum(sizes[2:])) for name, sizes in published.SIZES.items()]
    header = ["Reviews of", "Reviews", "Items", "Useful", "Funny", "Cool", "Majority-class accuracy"]
    result.add_table("Table 1: reviews by label (the paper counts labels in its training 80%)", header, rows)


def _add_category_chart(result: ExperimentResult, context: ExperimentContext) -> None:
    categories = (
        scan_parquet(context.feature_reader.items)
        .filter(context.partition.build_filter())
        .select(pl.col("categories").list.unique())
    )
    sizes = categories.explode("categories").drop_nulls().group_by("categories").len()
    top = sizes.sort("len", "categories", descending=[True, False]).head(TOP_CATEGORIES).collect()
    if top.is_empty():
        result.add_text("Figure 2, the top categories, is skipped: the items have no categories.")
    else:
        bars = [Bar(*row) for row in top.rows()]
        result.add_chart(
            "Figure 2: the top categories, by items",
            build_bar_chart("Items by category", bars, "{:,.0f}", axis_title="Items"),
        )


def build_dataset(context: ExperimentContext) -> ExperimentResult:
    classes = [
        name for name in VOTE_COLUMNS_BY_CLASS if name == "useful" or context.feature_reader.statistics[f"has_{name}"]
    ]
    if len(classes) < 2:
        raise InsufficientDataError(
            "The paper's own experiments need funny or cool votes beside the helpful ones, and this dataset has none."
        )
    reviews = context.feature_reader.read_partition(
        context.partition, ["position", "text_key", "tiebreak", *VOTE_COLUMNS_BY_CLASS.values()]
    )
    reviews = deduplicate_texts(add_labels(reviews, classes).filter(pl.col("votes") > 0))
    min_votes = context.settings.study_min_votes or get_default_min_votes(reviews)
    voted = reviews.filter(pl.col("votes") >= min_votes)
    labelled = voted.drop_nulls("label")
    sampled = sample_labelled_reviews(labelled, classes, f"{min_votes} or more votes")
    counts = _count_labels(sampled, classes)
    # A class that no review has would lower every macro F1.
    present_classes = [name for name in classes if counts[name]]
    write_instances(
        context.db,
        context.feature_reader,
        sampled.with_columns(pl.col("label").rank("dense") - 1),
        context.output_directory,
    )
    result = ExperimentResult(outputs={"classes": present_classes, "min_votes": min_votes})
    is_sampled = len(sampled) < len(labelled)
    result.add_text(
        f"A review's label is the kind of vote that it has most of. It needs {min_votes} or more votes in all, and "
        f"each text counts once. A tie for most votes gives no label, which leaves out "
        f"{len(voted) - len(labelled):,} of {len(voted):,} reviews."
    )
    Instances(context.output_directory, FEATURE_TITLES).add_limitations(result)
    if is_sampled:
        result.add_caveat(f"The experiments use a random sample of {MAX_REVIEWS:,} labelled reviews.")
    _add_size_table(result, {"labelled": labelled} | ({"sampled": sampled} if is_sampled else {}), classes)
    result.add_text(
        'The paper\'s 99.53% accuracy on Restaurants is no better than always saying "useful". So every accuracy here '
        "comes with the majority class's, and with macro F1, the mean of the classes' F-scores."
    )
    _add_category_chart(result, context)
    return result
