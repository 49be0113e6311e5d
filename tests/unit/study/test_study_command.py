"""One `reviewrank study` of the sample, from the command to Dagster's history and the exports."""

import shutil
import subprocess
import sys
from importlib.metadata import version
from types import SimpleNamespace

import dagster as dg
import polars as pl
import pytest
from click.testing import CliRunner
from study_support import MARKUP, collect_metrics, get_metric, open_feature_reader, reduce_search, run_experiments
from support import REFRESH, run_assets, write_dataset

from reviewrank_dagster import sample
from reviewrank_dagster.cli.export import export
from reviewrank_dagster.cli.study import study
from reviewrank_dagster.core.partitions import Partition
from reviewrank_dagster.defs.factory import build_definitions
from reviewrank_dagster.errors import ReviewrankError
from reviewrank_dagster.storage import releases, studies
from reviewrank_dagster.storage.data_directory import DataDirectory
from reviewrank_dagster.study.claims import CLAIMS
from reviewrank_dagster.study.experiments import EXPERIMENTS
from reviewrank_dagster.study.omahony.classification import FEATURE_GROUPS, LEARNERS, METRIC_NAMES
from reviewrank_dagster.study.omahony.dataset import SIDES

CITY = Partition("shop", city=MARKUP)
METRIC_KEY = ["split", "ranker", "metric", "side"]


@pytest.fixture(scope="module")
def reviews(sample_reviews):
    """A city of twenty items with markup in its name, whose authors have few reviews each, and a small second city."""
    rows = sample_reviews.filter(city="Lisbon").head(900).with_columns(city=pl.lit(MARKUP))
    return sample.add_reaction_votes(pl.concat([rows, sample_reviews.filter(city="Kyoto").head(20)]))


def invoke_command(dataset, command, *arguments):
    """In this process, so that `reduce_search` applies."""
    environment = {
        "REVIEWRANK_DATA": str(dataset.data_directory.root),
        "DAGSTER_HOME": str(dataset.data_directory.root / "dagster"),
    }
    return CliRunner().invoke(command, [dataset.name, *map(str, arguments)], env=environment, catch_exceptions=False)


@pytest.fixture(scope="module")
def run(reviews, tmp_path_factory):
    directory = tmp_path_factory.mktemp("study")
    dataset = write_dataset(DataDirectory.locate(directory / "data"), reviews, settings="trees = 10")
    with pytest.MonkeyPatch.context() as monkeypatch:
        reduce_search(monkeypatch)
        output = invoke_command(dataset, study, "--partition", CITY.key).stdout
    invoke_command(dataset, export, "metrics", "-o", directory / "metrics.parquet")
    invoke_command(dataset, export, "study", "--partition", CITY.key, "-o", directory / "study.html")
    metrics, page = pl.read_parquet(directory / "metrics.parquet"), (directory / "study.html").read_text()
    return SimpleNamespace(dataset=dataset, output=output, metrics=metrics, page=page)


def test_every_figure_is_in_metrics_once(run):
    assert set(run.metrics["partition"]) == {CITY.key}
    assert not run.metrics.select(METRIC_KEY).is_duplicated().any() and run.metrics["value"].is_finite().all()
    pick_metrics = ("pick_helpfulness", "pick_share_helpful", "anova_p", "tukey_p:date", "tukey_p:random")
    group_metrics = [f"{metric}:{group}" for metric in METRIC_NAMES for group in FEATURE_GROUPS]
    for split, rankers in (("omahony:leak-free", [*LEARNERS, "Shipped model"]), ("omahony:literal", LEARNERS)):
        actual = set(run.metrics.filter(split=split).select("ranker", "metric", "side").rows())
        assert actual >= {(name, metric, "overall") for name in LEARNERS for metric in group_metrics}
        assert actual >= {(name, metric, side) for name in rankers for metric in pick_metrics for side in SIDES}
        assert actual >= {("Stars, then longest", "pick_helpfulness", side) for side in SIDES}
    assert get_metric(run.metrics, ranker="raw", metric="reviews") == 900


def test_the_shipped_model_picks_better_than_random(run):
    picks = run.metrics.filter(split="omahony:leak-free", metric="pick_helpfulness")
    for side in SIDES:
        assert get_metric(picks, ranker="Shipped model", side=side) > get_metric(picks, ranker="Random", side=side)


@pytest.mark.parametrize("learner", LEARNERS)
def test_the_literal_protocol_inflates_reputation(run, learner):
    aucs = run.metrics.filter(ranker=learner, metric="auc:R")
    assert get_metric(aucs, split="omahony:leak-free") < 0.65 and get_metric(aucs, split="omahony:literal") > 0.85


def test_the_command_reports_both_papers_and_leads_with_leak_free_figures(run):
    auc = get_metric(run.metrics, split="omahony:leak-free", ranker="RIPPER", metric="auc:A")
    assert run.output.index(f"leak-free AUC of {auc:.2f}") < run.output.index("Read literally")
    assert "O'Mahony and Smyth: Of 10 claims" in run.output and "Ghenai: Of 7 claims" in run.output
    assert "skipped" not in run.output and "\x1b" not in run.output


def test_a_study_stores_and_publishes_no_model(run):
    assert not list(run.dataset.models.glob("*")) and releases.find_current_release(run.dataset) is None


def test_dagster_shows_tables_and_charts_but_no_review_or_author(run):
    metadata = {}
    with dg.DagsterInstance.from_config(str(run.dataset.data_directory.root / "dagster")) as instance:
        for name in ("study_report", *(experiment.name for experiment in EXPERIMENTS)):
            record_filter = dg.AssetRecordsFilter(dg.AssetKey(name), asset_partitions=[CITY.key])
            (record,) = instance.fetch_materializations(record_filter, limit=1).records
            metadata[name] = {label: entry.value for label, entry in record.asset_materialization.metadata.items()}
    assert "data:image/svg+xml" in metadata["omahony_classification"]["Figure 4: RIPPER, leak-free"]
    assert "| Otherwise |" in metadata["omahony_rules"]["RIPPER's rules, leak-free"]
    assert "| Does not replicate |" in metadata["study_report"]["Claims"]
    assert "Came " not in str(metadata) and "author-" not in str(metadata)


def test_the_page_opens_with_a_verdict_on_every_claim(run):
    claims = run.page[: run.page.index("How to read this")]
    assert claims.count('<span class="outcome') == sum(map(len, CLAIMS.values())) and "Not testable" not in claims
    assert f"reviewrank {version('reviewrank')}, random seed 0" in claims
    reputation = claims[claims.index("reputation is the best group") :].partition("</li>")[0]
    assert "Does not replicate." in reputation and "Read literally: replicates." in reputation


def test_the_page_has_the_papers_figures_and_shows_a_city_s_name_as_text(run):
    assert "&lt;img" in run.page and "<img" not in run.page and "Came " not in run.page
    for name in ("Tables 1 and 2", "Figure 2", "Table 3", "Figure 4", "Table 4", "Figures 3 and 4", "Table 5"):
        assert f"{name}:" in run.page


def test_results_do_not_depend_on_the_order_of_the_rows(run, reviews, tmp_path, monkeypatch):
    reduce_search(monkeypatch)
    reader = open_feature_reader(tmp_path, reviews.sample(fraction=1, shuffle=True, seed=1))
    actual = collect_metrics(run_experiments(reader, tmp_path, ["omahony_dataset", "omahony_information_gain"], CITY))
    expected = actual.select(METRIC_KEY).join(run.metrics, METRIC_KEY, maintain_order="left")
    assert actual.drop("partition").equals(expected.drop("partition"))


def test_an_unknown_partition_is_refused_with_the_known_ones(run):
    with pytest.raises(ReviewrankError, match=f"is not a partition.*{CITY.key}"):
        invoke_command(run.dataset, study, "--partition", "shop__nowhere__all")


def test_the_next_release_withdraws_a_study_when_one_of_its_reviews_is_excluded(run, reviews, data_directory):
    shutil.copytree(run.dataset.data_directory.root, data_directory.root, symlinks=True, dirs_exist_ok=True)
    dataset = write_dataset(data_directory, reviews, settings=f"exclude_reviews = ['{reviews['review_id'][0]}']")
    paths = [releases.get_study_path(dataset, CITY.key), releases.get_metrics_path(dataset, CITY.key, "study")]
    assert all(path.exists() for path in paths)
    run_assets(dataset, REFRESH)
    assert not any(path.exists() for path in paths)


@pytest.mark.parametrize(
    ("review_ids", "text_keys", "remaining_keys"),
    [(["b"], [2], ["b"]), (["a", "b"], [9, 2], ["b"]), (["a", "b", "c"], [1, 2, 3], ["a", "b"])],
    ids=["removed", "edited", "added"],
)
def test_only_a_study_that_covers_a_changed_review_is_withdrawn(
    data_directory, tmp_path, review_ids, text_keys, remaining_keys
):
    dataset = data_directory.get_dataset("shop")
    for key, text_key in (("a", 1), ("b", 2)):
        pl.DataFrame({"review_id": [key], "text_key": [text_key]}).write_parquet(tmp_path / key)
        studies.record_coverage(dataset, key, "before", tmp_path / key)
        releases.get_study_path(dataset, key).touch()
    studies.withdraw_outdated(dataset, "after", pl.LazyFrame({"review_id": review_ids, "text_key": text_keys}))
    assert [key for key in "ab" if releases.get_study_path(dataset, key).exists()] == remaining_keys
    assert len(list(dataset.published.glob("studies/*.parquet"))) == len(remaining_keys)


def test_no_asset_outside_the_study_reads_it():
    graph = build_definitions().resolve_asset_graph()
    study_keys = graph.asset_keys_for_group("study")
    assert len(study_keys) == len(EXPERIMENTS) + 1
    assert all(graph.get(key).child_keys <= study_keys for key in study_keys)


def test_listing_the_experiments_imports_none_of_their_learners():
    """Every run loads the study's assets, which import these modules."""
    code = "import sys, reviewrank_dagster.study.report; print(*sys.modules)"
    modules = set(subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout.split())
    assert "reviewrank_dagster.study.experiments" in modules
    assert not modules & {"wittgenstein", "sklearn", "pandas", "reviewrank_dagster.study.instances"}
