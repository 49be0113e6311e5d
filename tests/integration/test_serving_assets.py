import numpy as np
import polars as pl
from support import REFRESH, read_published_table, run_assets, write_dataset

from reviewrank_dagster.storage import releases


def test_every_pick_of_the_sample_is_on_its_side_and_most_name_a_topic(published_sample):
    picks = read_published_table(published_sample, "recommendations").join(
        read_published_table(published_sample, "reviews"), on="review_id"
    )
    assert picks.filter(side="favourable")["stars"].min() == 4
    assert picks.filter(side="critical")["stars"].max() == 3
    assert picks["rank"].max() == 5
    assert picks["reasons"].str.starts_with("covers").mean() > 0.5


def test_changes_follow_the_published_releases_and_unmatched_ids_are_reported(sample_copy, cli):
    settings_path = sample_copy.raw / "dataset.toml"
    settings = settings_path.read_text()
    review_id = read_published_table(sample_copy, "recommendations")["review_id"][0]

    def read_first_change():
        return read_published_table(sample_copy, "changes").row(0, named=True)

    settings_path.write_text(f'{settings}\n[picks]\nhide = ["{review_id}", "typo"]\n')
    result = cli("run")
    assert "picks.hide: no review with text has the id 'typo'." in " ".join((result.stdout + result.stderr).split())
    assert (read_first_change()["previous_review_id"], read_first_change()["cause"]) == (review_id, "rules")

    # The first release's picks are still cached, but their `changes` must compare with the second release.
    settings_path.write_text(settings)
    run_assets(sample_copy, REFRESH)
    assert (read_first_change()["review_id"], read_first_change()["cause"]) == (review_id, "rules")
    release = releases.get_current_release(sample_copy)
    run_assets(sample_copy, REFRESH)
    assert releases.get_current_release(sample_copy) == release


def test_a_delta_predicts_and_ranks_only_what_it_touches(sample_copy):
    review = read_published_table(sample_copy, "reviews").sort("date").tail(1)
    delta = review.with_columns(review_id=pl.lit("new"), user_id=pl.lit("new"), text=pl.col("text") + " Still good.")
    delta.write_parquet(sample_copy.raw / "delta.parquet")
    artifacts = run_assets(sample_copy, REFRESH)
    item_size = len(read_published_table(sample_copy, "scores").filter(item_id=review["item_id"].item()))
    assert 1 <= artifacts["predictions"].metadata["reviews_predicted"] <= item_size
    assert artifacts["scores"].metadata["items_ranked"] == 1

    expected = artifacts["predictions"].scan().collect()
    sample_copy.data_directory.delete_directory(artifacts["predictions"].directory.parent)
    rebuilt = run_assets(sample_copy, REFRESH)["predictions"]
    assert rebuilt.metadata["reviews_predicted"] == len(expected) and rebuilt.scan().collect().equals(expected)


def test_vote_counts_do_not_favour_old_reviews_and_funny_reviews_get_their_own_list(data_directory, sample_reviews):
    rng = np.random.default_rng(0)
    years = sample_reviews.select((pl.col("date").max() - pl.col("date")).dt.total_days() / 365).to_series().to_numpy()
    quality = sample_reviews["text"].str.len_chars().to_numpy() / 300
    is_joke = rng.random(len(years)) < 0.1
    reviews = sample_reviews.drop("total_votes").with_columns(
        helpful_votes=rng.poisson(4 * years * quality),
        funny_votes=rng.poisson(years * np.where(is_joke, 4, 0.2)),
        text=pl.when(pl.Series(is_joke)).then(pl.col("text") + " Even my goldfish laughed.").otherwise("text"),
        years=years,
    )
    run_assets(dataset := write_dataset(data_directory, reviews.drop("years")))
    scored = read_published_table(dataset, "scores").join(reviews, on="review_id")
    for column in ("predicted", "score"):
        top = scored.filter(pl.col(column).rank(descending=True).over("item_id") <= 10)
        assert (top["years"] < 0.8).mean() > 0.1
        assert top["text"].str.len_chars().mean() > 1.2 * 300 * quality.mean()
    funniest = read_published_table(dataset, "recommendations").filter(side="funny", rank=1).join(reviews, "review_id")
    assert funniest["text"].str.contains("goldfish").mean() > 0.9
    assert scored["predicted_cool"].is_null().all()
