"""Lineage, and what a run of one partition may change."""

import dagster as dg
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from shop_fixtures import SHOP_SETTINGS
from support import INGEST, REFRESH, read_artifacts, read_published_table, run_assets, update_dataset, write_dataset

from reviewrank_dagster.core.partitions import Partition
from reviewrank_dagster.core.settings.pipeline import PipelineSettings
from reviewrank_dagster.defs import partitioning
from reviewrank_dagster.defs.factory import build_definitions
from reviewrank_dagster.defs.resources import RunSettings
from reviewrank_dagster.defs.step import PARAMETER_ASSETS, Step
from reviewrank_dagster.errors import ReviewrankError
from reviewrank_dagster.storage import registry, releases

DATASET_KEY, KYOTO, LISBON = "shop__all__all", "shop__kyoto__all", "shop__lisbon__all"


def count_materializations(instance, asset_name, partition_key):
    query = dg.AssetRecordsFilter(dg.AssetKey(asset_name), asset_partitions=[partition_key])
    return len(instance.fetch_materializations(query, limit=100).records)


def materialize_alone(instance, asset_name):
    job = build_definitions().resolve_job_def("rank_reviews")
    selection = [dg.AssetKey(asset_name)]
    return job.execute_in_process(
        instance=instance, partition_key=DATASET_KEY, asset_selection=selection, raise_on_error=False
    )


def test_every_asset_is_documented_versioned_and_keyed_on_its_declared_dependencies(published_sample):
    definitions, artifacts = build_definitions(), read_artifacts(published_sample)
    dg.Definitions.validate_loadable(definitions)
    graph = definitions.resolve_asset_graph()
    for key in graph.materializable_asset_keys:
        node = graph.get(key)
        assert node.description and node.code_version and node.partitions_def, key
        if artifact := artifacts.get(key.path[0]):
            parents = {parent.path[0] for parent in node.parent_keys} - PARAMETER_ASSETS
            assert all(artifacts[parent].key in artifact.record.lineage.values() for parent in parents), key
    assert artifacts["scores"].key in artifacts["recommendations"].record.lineage.values()
    assert "exposure" in artifacts["metrics"].record.lineage
    assert {item.default_status.value for item in (*definitions.sensors, *definitions.schedules)} == {"RUNNING"}


def test_an_asset_cannot_read_an_undeclared_input(shop, monkeypatch):
    monkeypatch.setattr(Step, "report", lambda step, *_, **__: step.get_input("scores"))
    with pytest.raises(dg.DagsterInvariantViolationError, match="`raw_files` reads `scores`"):
        run_assets(shop, INGEST)


def test_a_check_cannot_be_executed_without_a_partition_to_materialize():
    graph = build_definitions().resolve_asset_graph()
    partitioned_keys = [key for key in graph.asset_check_keys if key.name != "fresh"]
    assert len(partitioned_keys) >= 5
    # The UI offers "Execute" only for a check that can run without its asset.
    assert all(len(graph.get_execution_set_asset_and_check_keys(key)) > 1 for key in partitioned_keys)


def test_one_asset_is_materialized_alone_but_not_from_inputs_that_disagree(shop, shop_reviews, instance):
    assert materialize_alone(instance, "votes").success
    run_assets(write_dataset(shop.data_directory, shop_reviews.head(1490)), INGEST)
    (failure,) = materialize_alone(instance, "review_attributes").get_step_failure_events()
    assert "different versions of `raw_files`" in failure.step_failure_data.error.message


def test_a_citys_overrides_change_nothing_that_the_dataset_shares(shop, instance):
    update_dataset(shop)
    release, picks = releases.get_current_release(shop), read_published_table(shop, "recommendations")
    run_assets(shop, partition=LISBON)
    artifacts = run_assets(shop, partition=KYOTO, trees=60, picks_per_side=2, max_partitions=0)
    assert artifacts["model"].metadata["trained"] and not artifacts["model"].is_reused
    assert registry.list_versions(shop) == [1] and releases.get_current_release(shop) == release
    assert_frame_equal(read_published_table(shop, "recommendations"), picks)
    query = dg.AssetRecordsFilter(dg.AssetKey("settings"), asset_partitions=[KYOTO])
    metadata = instance.fetch_materializations(query, limit=1).records[0].asset_materialization.metadata
    assert metadata["ignored"].value.startswith("max_partitions, picks_per_side, trees")

    run_assets(shop, REFRESH, max_partitions=0)
    assert all(releases.get_report_path(shop, key).exists() for key in (KYOTO, LISBON))


def test_a_city_that_runs_first_gives_the_dataset_its_own_run_with_events_and_checks(
    data_directory, shop_reviews, instance
):
    dataset = write_dataset(data_directory, shop_reviews, settings=SHOP_SETTINGS)
    run_assets(dataset, partition=KYOTO)
    assert releases.get_current_release(dataset).record.model.name == "shop v1"
    assert all(
        count_materializations(instance, name, DATASET_KEY) == 1 for name in ("model", "published_model", "release")
    )
    (dataset_run,) = instance.get_runs(dg.RunsFilter(tags={"dagster/partition": DATASET_KEY}))
    events = instance.all_logs(dataset_run.run_id, of_type=dg.DagsterEventType.ASSET_CHECK_EVALUATION)
    assert {event.dagster_event.event_specific_data.check_name for event in events} >= {
        "no_sudden_loss",
        "candidate_not_rejected",
    }


def test_unusual_names_become_partitions_which_are_capped_and_deleted(data_directory, shop_reviews, instance):
    reviews = shop_reviews.with_columns(pl.col("city").replace({"Lisbon": "Coeur d'Alene", "Kyoto": "東京"}))
    dataset = write_dataset(data_directory, reviews, "shop (EU)", settings=SHOP_SETTINGS)
    run_assets(dataset, INGEST)
    keys = {Partition(dataset.name, city).key for city in (None, "東京", "Coeur d'Alene", "Montréal")}
    assert set(instance.get_dynamic_partitions("reviewrank")) == keys
    for key in keys:
        (report := releases.get_report_path(dataset, key)).parent.mkdir(parents=True, exist_ok=True)
        report.touch()
    (dataset.raw / "dataset.toml").write_text(f"{SHOP_SETTINGS}max_partitions = 1")
    run_assets(dataset, INGEST)
    assert {path.stem for path in report.parent.iterdir()} == set(instance.get_dynamic_partitions("reviewrank"))
    assert len(instance.get_dynamic_partitions("reviewrank")) == 2


def test_an_override_out_of_range_is_refused_by_name_and_range(shop):
    with pytest.raises(ReviewrankError, match="picks_per_side is 0; expected 1 to 50"):
        run_assets(shop, INGEST, picks_per_side=0)


def test_a_librarys_error_message_reaches_the_caller_but_not_the_history_or_the_webhook(
    shop, webhook, monkeypatch, instance
):
    private_text = "the door code is " + str(4 * 1107)

    def fail(*_):
        raise ValueError(private_text)

    monkeypatch.setattr(partitioning, "sync_partitions", fail)
    with pytest.raises(ValueError, match=private_text):
        run_assets(shop, INGEST)
    history = "".join(map(dg.serialize_value, instance.all_logs(instance.get_runs()[0].run_id)))
    assert "Unexpected ValueError" in history and private_text not in history
    assert [body["event"] for body in webhook] == ["run failed"] and private_text not in str(webhook)


def test_the_launchpad_lists_each_setting_with_a_default_that_overrides_nothing():
    defaults = RunSettings.to_config_schema().as_field().default_value
    assert defaults["picks_per_side"] == "as in dataset.toml, else 5" and set(defaults) > set(
        PipelineSettings.model_fields
    )
    assert RunSettings(**defaults).get_overrides() == {}
    assert RunSettings(**defaults | {"trees": 100}).get_overrides() == {"trees": 100}
