import numpy as np
import polars as pl
import pytest
from feature_support import DATASET, build_features, select_training_rows
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import ndcg_score, roc_auc_score

from reviewrank_dagster.core.settings.picks import PickRules
from reviewrank_dagster.evaluation import evaluate, promotion, served_picks
from reviewrank_dagster.evaluation.confidence_intervals import Estimate, estimate_mean
from reviewrank_dagster.evaluation.metrics import RankingEvaluator
from reviewrank_dagster.models.labels import Target
from reviewrank_dagster.ranking.topics.annotation import ANNOTATION_SCHEMA
from reviewrank_dagster.storage import releases


def create_evaluator(helpful, items, kind="share", stars=5.0):
    count = len(helpful)
    rows = pl.DataFrame({"helpful_votes": helpful, "item_id": items}).with_columns(
        total_votes=10,
        stars=stars,
        date=pl.int_range(count),
        text_key=1,
        is_cross_fold_duplicate=False,
        helpful_exposure=1.0,
        tiebreak=np.random.default_rng(1).permutation(count),
    )
    return RankingEvaluator(rows, Target("helpful", kind))


@given(st.integers(0, 10**6))
def test_auc_and_ndcg_match_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    helpful, scores = rng.integers(1, 11, 120), rng.random(120)
    estimates = create_evaluator(helpful, np.repeat(range(10), 12)).compute_metrics(scores)
    assert estimates["auc", "overall"].value == pytest.approx(roc_auc_score(helpful >= 7.5, scores))
    assert estimates["ndcg_at_5", "overall"].value == pytest.approx(
        ndcg_score(helpful.reshape(10, 12), scores.reshape(10, 12), k=5)
    )


def test_ties_are_broken_blind_even_when_row_order_gives_the_votes_away():
    estimates = create_evaluator(np.repeat([2, 10], 2000), np.zeros(4000, int)).compute_metrics(np.zeros(4000))
    assert estimates["auc", "overall"].value == pytest.approx(0.5, abs=0.03)


def test_picks_need_five_candidates_and_take_the_top_score():
    estimates = create_evaluator([1, 2, 9, 4, 5, 0, 0], [0] * 5 + [1] * 2, stars=2.0).compute_metrics(
        np.array([0, 0, 1, 0, 0, 5, 6])
    )
    assert (estimates["pick_helpfulness", "critical"].value, estimates["pick_helpfulness", "critical"].n) == (0.9, 1)
    assert ("pick_helpfulness", "favourable") not in estimates


def test_pairs_compare_neighbours_of_one_item_with_different_votes():
    pairs = create_evaluator([1, 5, 5, 2, 9], [0, 0, 0, 0, 1], "count").compute_metrics(np.array([1, 2, 3, 4, 0]))[
        "pairs", "overall"
    ]
    assert (pairs.value, pairs.n) == (0.5, 2)


def test_intervals_cover_the_truth_when_an_items_reviews_move_together():
    rng, items = np.random.default_rng(0), np.repeat(range(60), 20)
    intervals = [
        estimate_mean(rng.normal(size=60)[items] + rng.normal(size=1200), items, 60).interval for _ in range(400)
    ]
    assert np.mean([low < 0 < high for low, high in intervals]) == pytest.approx(0.95, abs=0.03)


def test_metrics_hold_every_ranker_split_and_side(published_sample):
    metrics = releases.scan_all_metrics(published_sample).collect()
    auc = metrics.filter(metric="auc", split="items")
    assert set(auc["ranker"]) == {"reviewrank", "random", "newest", "longest", "stars, then longest", "starter"}
    assert ((auc["low"] < auc["value"]) & (auc["value"] < auc["high"])).all()
    assert set(metrics["split"]) == {"items", "time", "votes"}
    assert set(metrics.filter(metric="pick_share_helpful")["side"]) == {"favourable", "critical"}
    assert metrics.filter(metric="calibration_error", side="overall")["value"].item() < 0.03
    assert metrics.filter(pl.col("metric").str.starts_with("importance:"), side="overall")[
        "value"
    ].sum() == pytest.approx(1)
    served = metrics.filter(split="votes", side="overall")
    assert set(served.filter(metric="served_coverage")["ranker"]) == {"reviewrank", "votes", "newest"}
    assert served.filter(ranker="newest", metric="served_lift_gain")["low"].item() > 0


def test_pairs_with_down_votes_share_a_rating_and_are_at_most_three_apart():
    evaluator = create_evaluator([1, 9, 5, 5, 5, 8], [0] * 6, stars=pl.Series([5.0, 1.0, 5.0, 5.0, 5.0, 5.0]))
    pairs = evaluator.compute_metric(np.array([2, 9, 1, 3, 4, 5]), "pairs")
    assert (pairs.value, pairs.n) == (pytest.approx(5 / 6), 6)


def test_served_picks_are_judged_on_votes_that_their_selection_did_not_see():
    # Every vote is a coin flip, so only a leak of the hidden votes could lift the sort by votes.
    random, row_count = np.random.default_rng(0), 6000
    index = pl.int_range(row_count)
    rows = pl.select(
        review_id=index.cast(pl.String),
        item_id=(index // 30).cast(pl.String),
        tiebreak=random.permutation(row_count).astype(np.uint64),
        date=pl.from_epoch(index % 30 * 100 * 86_400).dt.replace_time_zone("UTC"),
        helpful_votes=random.binomial(8, 0.5, row_count),
        signature=pl.Series(random.integers(60_000, size=(row_count, 32)).astype(np.uint16)),
        topic_mask=pl.when(index % 30 == 29).then(3).otherwise(index % 30 == 0) * 1 + 4 * (index % 30 == 1),
    ).with_columns(
        total_votes=8,
        stars=5.0,
        predicted=0.5,
        sentiment=0.0,
        text_bytes=500,
        helpful_exposure=pl.lit(None, pl.Float32),
        **dict.fromkeys(("incentivized", "is_junk", "has_disclosure"), False),
    )
    estimates = served_picks.evaluate_served_picks(
        rows.cast(ANNOTATION_SCHEMA), Target("helpful", "share"), PickRules()
    )
    for ranker in ("votes", "reviewrank"):
        assert estimates[ranker]["served_helpfulness", "overall"].value == pytest.approx(0.5, abs=0.04)
    newest = {metric: estimate.value for (metric, side), estimate in estimates["newest"].items() if side == "overall"}
    assert (newest["served_age_days"], newest["served_stale"], newest["served_coverage"]) == (100, 0, 0.75)


def test_the_time_split_cannot_use_votes_from_after_its_cutoff(sample_reviews, tmp_path):
    # Authors differ greatly, but each writes all ten of their reviews in a row: after the cutoff they are unknown.
    reviews = sample_reviews.head(3000).sort("date").with_columns(user_id=pl.int_range(pl.len()) // 10)
    shares = np.random.default_rng(0).choice([2, 10], 300).repeat(10)
    reader = build_features(reviews.with_columns(helpful_votes=shares, total_votes=10), tmp_path)
    rows = evaluate.select_held_out_rows(reader, DATASET)
    assert roc_auc_score(rows["helpful_votes"] > 5, rows["author_helpfulness_mean"].fill_null(0.5)) > 0.95
    metrics = evaluate._evaluate_time_split(reader, rows, select_training_rows(reader).lazy(), 20)
    auc = next(row[3] for row in metrics if row[:2] == ("reviewrank", "auc"))
    assert auc == pytest.approx(0.5, abs=0.12)


@pytest.mark.parametrize(("gain", "is_accepted"), [(-0.002, True), (-0.02, False)])
def test_a_candidate_is_rejected_only_beyond_training_noise(gain, is_accepted, monkeypatch):
    monkeypatch.setattr(promotion, "_compute_gain", lambda *_: Estimate(gain, 100, np.zeros(10), clusters=10))
    assert promotion.decide_dataset_promotion(None, DATASET, None, None, object(), "v1").accepted == is_accepted
