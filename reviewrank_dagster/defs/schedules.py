"""The schedules."""

from collections.abc import Iterator

import dagster as dg

from reviewrank_dagster.defs.jobs import check_freshness, rank_reviews
from reviewrank_dagster.defs.partitions import PARTITION_SET_NAME
from reviewrank_dagster.defs.sensors import is_settled
from reviewrank_dagster.defs.status import DatasetStatus
from reviewrank_dagster.errors import ReviewrankError
from reviewrank_dagster.storage import releases
from reviewrank_dagster.storage.data_directory import DataDirectory

# A dataset goes before the cities and categories that extend its model.
DATASET_PRIORITY = {"dagster/priority": "1"}


def _list_due_partitions(status: DatasetStatus) -> Iterator[str]:
    dataset_key, *local_keys = status.list_partition_keys()
    if status.is_training_due:
        yield dataset_key
    for key in local_keys:
        # A takedown deletes the reports of cities and categories.
        has_report = releases.get_report_path(status.dataset, key).exists()
        if status.is_training_due or status.is_local_training_due(key) or not has_report:
            yield key


@dg.schedule(
    job=rank_reviews,
    cron_schedule="0 3 * * *",
    execution_timezone="UTC",
    default_status=dg.DefaultScheduleStatus.RUNNING,
)
def nightly_retraining(context: dg.ScheduleEvaluationContext) -> list[dg.RunRequest] | dg.SkipReason:
    """Retrains where code or settings have changed, or 5% of the votes are new."""
    data_directory, requests = DataDirectory.locate(), []
    registered_keys = set(context.instance.get_dynamic_partitions(PARTITION_SET_NAME))
    for name in data_directory.list_dataset_names():
        try:
            status = DatasetStatus(data_directory.get_dataset(name))
            due_keys = list(_list_due_partitions(status)) if is_settled(status.dataset) else []
        except ReviewrankError, OSError:
            continue  # The sensor reports it.
        for key in filter(registered_keys.__contains__, due_keys):
            requests.append(
                dg.RunRequest(
                    run_key=key, partition_key=key, tags=DATASET_PRIORITY if key == status.partition_key else {}
                )
            )
    return sorted(requests, key=lambda request: not request.tags) or dg.SkipReason("No retraining is due.")


hourly_freshness = dg.ScheduleDefinition(
    name="hourly_freshness",
    job=check_freshness,
    cron_schedule="30 * * * *",
    default_status=dg.DefaultScheduleStatus.RUNNING,
)
