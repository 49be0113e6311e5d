"""`reviewrank score`, `models` and `restore`."""

import time
from pathlib import Path

import click

from reviewrank_dagster.cli.console import print_message, show_progress
from reviewrank_dagster.cli.inspect import ingest_temporarily
from reviewrank_dagster.cli.summary import print_summary
from reviewrank_dagster.storage.data_directory import DataDirectory


@click.command()
@click.argument("name")
@click.argument("path", type=click.Path(path_type=Path))
@click.option(
    "-o", "--output", required=True, type=click.Path(path_type=Path), help="Ends in .parquet, .csv or .jsonl."
)
def score(name: str, path: Path, output: Path) -> None:
    """Score the new reviews at PATH with a dataset's published model.

    Nothing is trained, and the reviews are not added to the dataset.

    \b
    Example:
      reviewrank score shop today.csv -o scores.csv
    """
    from reviewrank_dagster.api import Ranker
    from reviewrank_dagster.storage import releases
    from reviewrank_dagster.storage.dataset_settings import load_dataset_settings
    from reviewrank_dagster.storage.export import write_table

    dataset = DataDirectory.locate().get_existing_dataset(name)
    release = releases.get_current_release(dataset)
    settings = load_dataset_settings(dataset, {"snapshots": False}, for_scoring=True)
    feature_types = release.scan_table("reviews").collect_schema()
    with ingest_temporarily(path, output, settings, feature_types) as (summary, directory):
        scores = Ranker.from_release(dataset, release).score_ingested(directory)
    write_table(scores.lazy(), output)
    model_names = ", ".join(scores["model"].unique().sort()) or "none"
    print_message(f"Wrote {len(scores):,} scores to {output}. Model: {model_names}.")
    if skipped_count := summary.rows - len(scores):
        print_message(f"{skipped_count:,} rows have no text or were left out; `reviewrank inspect` shows why.")


@click.command()
@click.argument("name")
def models(name: str) -> None:
    """List a dataset's kept models.

    \b
    Example:
      reviewrank models shop
    """
    from reviewrank_dagster.core.partitions import get_dataset_partition_key
    from reviewrank_dagster.storage import registry

    dataset = DataDirectory.locate().get_existing_dataset(name)
    state = registry.read_registry(dataset)
    for version in registry.list_versions(dataset):
        if damaged_path := registry.find_damage(dataset, version):
            print_message(f"v{version}  unusable: {damaged_path} is missing or damaged.")
            continue
        record = registry.read_version_record(dataset, version)
        stored_at = time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime(record.stored_at))
        status = "serving" if version == state.version else "kept   "
        print_message(
            f"v{version}  {stored_at}  {status}  {record.best_baseline.description if record.best_baseline else ''}"
        )
        for key, local_record in registry.list_local_models(dataset, version).items():
            print_message(f"      {key}: {local_record.reason}")
    decision = state.decisions.get(get_dataset_partition_key(name))
    print_message(f"Latest candidate: {decision.reason if decision else 'none yet.'}")
    if state.is_pinned:
        print_message(f"v{state.version} was restored, and serves until `reviewrank run --retrain`.")


@click.command()
@click.argument("name")
@click.argument("version")
def restore(name: str, version: str) -> None:
    """Put an earlier model back into service, and score with it.

    It serves until `reviewrank run --retrain`.

    \b
    Example:
      reviewrank restore shop v2
    """
    from reviewrank_dagster.deployment.runner import open_executor
    from reviewrank_dagster.models.model import Model
    from reviewrank_dagster.storage import registry

    dataset, number = DataDirectory.locate().get_existing_dataset(name), click.INT(version.removeprefix("v"))
    with open_executor(dataset.data_directory) as executor, dataset.acquire_run_lock(), show_progress():
        registry.restore_version(dataset, number, validate=Model.load)
        executor.skip_sources = True
        has_run = executor.update_dataset(dataset, may_train=False)
    print_summary(dataset, executor.outcome, has_run)
