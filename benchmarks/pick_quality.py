"""The pick metrics of accuracy.py. Terms and sentiment come from scikit-learn, independently of the pick selection."""

import numpy as np
import polars as pl
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import cross_val_predict

from reviewrank_dagster.evaluation.served_picks import EVALUATED_PICK_COUNT, STALE_DAYS
from reviewrank_dagster.ranking.sides import LIST_KEY, classify_side, compute_age_days
from reviewrank_dagster.ranking.vote_sort import build_vote_sort_key

MIN_LIST_SIZE, MIN_RECENT_COUNT = 20, 5
TERM_COUNT, MIN_TERM_REVIEW_COUNT = 20, 3


def select_candidates(rows: pl.DataFrame) -> pl.DataFrame:
    rows = rows.drop_nulls(["text", "stars", "date"]).with_columns(
        side=classify_side(pl.col("stars")).cast(pl.String),
        stale=compute_age_days() > STALE_DAYS,
        lift=pl.col("helpfulness") - pl.col("helpfulness").mean().over("stars"),
        words=pl.col("text").str.count_matches(r"\S+"),
    )
    is_evaluated = (pl.len() >= MIN_LIST_SIZE) & ((~pl.col("stale")).sum() >= MIN_RECENT_COUNT)
    rows = rows.filter(is_evaluated.over(LIST_KEY))
    tfidf = TfidfVectorizer(min_df=5, sublinear_tf=True).fit_transform(rows["text"])
    labels = (rows["side"] == "favourable").to_numpy()
    praise = cross_val_predict(RidgeClassifier(alpha=3, class_weight="balanced"), tfidf, labels, cv=3)
    return rows.with_columns(praise=praise, list_index=pl.struct(LIST_KEY).rank("dense") - 1).with_row_index()


def count_terms_by_list(rows: pl.DataFrame, occurrences: sparse.csr_array) -> sparse.csr_array:
    """For each list and word, the number of `rows` that contain the word."""
    coordinates = (rows["list_index"].to_numpy(), rows["index"].to_numpy())
    shape = (int(coordinates[0].max()) + 1, occurrences.shape[0])
    return sparse.csr_array((np.ones(len(rows)), coordinates), shape) @ occurrences


def compute_term_weights(candidates: pl.DataFrame, occurrences: sparse.csr_array) -> sparse.coo_array:
    """Each list's most characteristic words, weighted by their review counts so that a list's weights sum to 1."""
    counts = count_terms_by_list(candidates, occurrences).tocoo()
    list_sizes, background = np.bincount(candidates["list_index"].to_numpy()), occurrences.mean(axis=0)
    keyness = counts.data * np.log(counts.data / (list_sizes[counts.row] * background[counts.col]))
    terms = (
        pl.DataFrame({"list": counts.row, "word": counts.col, "count": counts.data, "keyness": keyness})
        .filter(pl.col("count") >= MIN_TERM_REVIEW_COUNT)
        .sort("keyness", "word", descending=True)
        .filter(pl.int_range(pl.len()).over("list") < TERM_COUNT)
    )
    weights, lists, words = terms.select(pl.col("count") / pl.col("count").sum().over("list"), "list", "word")
    return sparse.coo_array((weights.to_numpy(), (lists.to_numpy(), words.to_numpy())), counts.shape)


def measure_pick_quality(rows: pl.DataFrame, recommendations: pl.DataFrame) -> pl.DataFrame:
    """`rows` is the result of `hold_out_votes`, and `recommendations` was selected from its visible votes."""
    candidates = select_candidates(rows)
    vectorizer = CountVectorizer(binary=True, token_pattern=r"[^\W\d_]{4,}", stop_words="english")
    occurrences = sparse.csr_array(vectorizer.fit_transform(candidates["text"]))
    weights = compute_term_weights(candidates, occurrences)
    shuffled = candidates.sample(fraction=1, shuffle=True, seed=0)
    sort_keys = {
        "random": pl.int_range(pl.len()),
        "newest": pl.col("date"),
        "votes": build_vote_sort_key(pl.col("helpful_votes"), pl.col("total_votes")),
    }
    ranked = {
        name: shuffled.with_columns(rank=key.rank("ordinal", descending=True).over(LIST_KEY))
        for name, key in sort_keys.items()
    }
    served = recommendations.select("review_id", pl.col("side").cast(pl.String), "rank")
    ranked["reviewrank"] = candidates.join(served, ["review_id", "side"])
    results, is_critical = [], pl.col("side") == "critical"
    for ranker, table in ranked.items():
        picks = table.filter(pl.col("rank") <= EVALUATED_PICK_COUNT)
        pick_counts = count_terms_by_list(picks, occurrences)
        pick_counts.resize(weights.shape)
        means = picks.select(
            pl.lit(ranker).alias("ranker"),
            pl.col("lift", "stale").mean(),
            mild=(pl.col("stars") >= 3).filter(is_critical).mean(),
            praise=pl.col("praise").filter(is_critical).mean(),
            coverage=weights.multiply(pick_counts > 0).sum() / weights.sum(),
            words=pl.col("words").mean(),
        )
        results.append(means)
    return pl.concat(results)
