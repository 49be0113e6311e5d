"""`reviewrank study`."""

import shlex

import click

from reviewrank_dagster.cli.console import print_message, show_progress
from reviewrank_dagster.storage.data_directory import DataDirectory


@click.command()
@click.argument("name")
@click.option("--partition", help="A city's or category's key, such as hotels__berlin__all.")
@click.option("--min-votes", type=click.IntRange(min=1), help="Votes that a review needs for Ghenai's label.")
@click.option("--leave-one-item-out", is_flag=True, help="Hold items out one at a time when recommending. Slow.")
def study(name: str, partition: str | None, min_votes: int | None, leave_one_item_out: bool) -> None:
    """Run both papers' experiments on a dataset, as far as its columns allow.

    \b
    Example:
      reviewrank study hotels
      reviewrank study yelp --partition yelp__all__restaurants --min-votes 5
    """
    from reviewrank_dagster.core.partitions import get_dataset_partition_key
    from reviewrank_dagster.deployment.runner import open_executor
    from reviewrank_dagster.storage.partition_state import read_partition_state
    from reviewrank_dagster.storage.releases import get_study_path

    options = {"study_min_votes": min_votes, "leave_one_item_out": leave_one_item_out}
    dataset, key = DataDirectory.locate().get_existing_dataset(name), partition or get_dataset_partition_key(name)
    with (
        open_executor(
            dataset.data_directory, {setting: value for setting, value in options.items() if value}
        ) as executor,
        show_progress(),
    ):
        executor.run_study(dataset, key)
    if artifact := read_partition_state(dataset, key).find_artifact(dataset, "study_report"):
        print_message("\n".join(artifact.metadata["summary"]))
    print_message(f"The study is in {get_study_path(dataset, key)}. For a copy:")
    partition_arguments = ["--partition", key] if partition else []
    print_message(f"  {shlex.join(['reviewrank', 'export', name, 'study', *partition_arguments, '-o', 'study.html'])}")
