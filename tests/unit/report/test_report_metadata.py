import polars as pl
from support import REFRESH, read_published_table, run_assets, write_dataset

from reviewrank_dagster.defs import metadata
from reviewrank_dagster.storage import releases


def test_materializations_show_charts_links_and_slices_but_no_text_or_authors(
    data_directory, sample_reviews, monkeypatch
):
    described, describe_artifact = {}, metadata.describe_artifact

    def record_metadata(run, artifact, *arguments):
        described[artifact.name] = describe_artifact(run, artifact, *arguments)
        return described[artifact.name]

    monkeypatch.setattr(metadata, "describe_artifact", record_metadata)
    dataset = write_dataset(data_directory, sample_reviews, settings="trees = 10")
    partitions = run_assets(dataset)["partitions"].scan().collect()
    reviews = read_published_table(dataset, "reviews")
    auc = releases.scan_all_metrics(dataset).filter(split="items", ranker="reviewrank", metric="auc").collect()["value"]
    assert described["metrics"]["auc"] == round(auc.item(), 4)
    for asset, label in (("model", "what_it_goes_by"), ("metrics", "calibration")):
        assert "data:image/svg+xml" in described[asset][label].md_str
    (item_id, name), _ = max(reviews.group_by("item_id", "item_name"), key=lambda group: len(group[1]))
    item_link = f"[{name}](/reports/shop/shop__all__all.html#item={item_id})"
    assert all(item_link in described[asset]["preview"].md_str for asset in ("scores", "recommendations"))
    comparison = described["report"]["cities_and_categories"].md_str
    kyoto = reviews.filter(city="Kyoto")
    assert f"| Kyoto | {kyoto['item_id'].n_unique()} | {len(kyoto):,} | {kyoto['stars'].mean():.2f} |" in comparison
    assert len(comparison.splitlines()) == 2 + len(partitions)
    history = str(described)
    assert not [
        value for value in (*reviews["user_id"].drop_nulls(), *reviews["text"].str.head(40)) if value in history
    ]

    run_assets(dataset, REFRESH, partitions.filter(pl.col("category").is_null(), city="Kyoto")["partition"].item())
    for asset in ("reviews", "features", "scores"):
        assert described[asset]["dagster/row_count"] == len(kyoto)
        cells = {cell.strip() for cell in described[asset]["preview"].md_str.split("|")}
        assert len(cells & set(kyoto["review_id"])) == 8
    assert described["recommendations"]["items_with_favourable_pick"] == kyoto["item_id"].n_unique()
