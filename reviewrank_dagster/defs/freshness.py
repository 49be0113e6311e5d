"""The check that recommendations keep up with their input."""

import time

import dagster as dg
from pydantic import BaseModel

from reviewrank_dagster.core.environment import get_environment
from reviewrank_dagster.defs.alerts import send_alert
from reviewrank_dagster.defs.status import DatasetStatus
from reviewrank_dagster.errors import ReviewrankError
from reviewrank_dagster.storage import input_log
from reviewrank_dagster.storage.data_directory import STRAY_FILE_MESSAGE, DataDirectory
from reviewrank_dagster.storage.files import read_record


class PendingChange(BaseModel):
    # The release that was current when the change was first seen, and when the change was made.
    published_at: float
    changed_at: float


def get_pending_since(status: DatasetStatus) -> float | None:
    """When the oldest unpublished change was made. It is stored, as a later change may overwrite the same file."""
    dataset, path = status.dataset, status.dataset.cache / "pending.json"
    if status.is_published or (last_change_time := input_log.get_last_change_time(dataset)) is None:
        path.unlink(missing_ok=True)
        return None
    published_at = status.release.record.published_at if status.release else 0
    if (pending := read_record(path, PendingChange)) and pending.published_at == published_at:
        return pending.changed_at
    change_times = (file.lstat().st_ctime for file in dataset.raw.rglob("*") if file.is_file())
    default_time = last_change_time if last_change_time > published_at else time.time()
    changed_at = min((change_time for change_time in change_times if change_time > published_at), default=default_time)
    dataset.data_directory.save_json(path, PendingChange(published_at=published_at, changed_at=changed_at))
    return changed_at


def _is_behind(data_directory: DataDirectory, name: str, hours: float) -> bool:
    try:
        pending_since = get_pending_since(DatasetStatus(data_directory.get_dataset(name)))
    except ReviewrankError, OSError:
        return True
    return pending_since is not None and time.time() - pending_since >= hours * 3600


@dg.asset_check(asset="recommendations")
def fresh(context: dg.AssetCheckExecutionContext) -> dg.AssetCheckResult:
    """No dataset has a change that is still unpublished after REVIEWRANK_FRESH_HOURS, by default two."""
    data_directory, hours = DataDirectory.locate(), get_environment().fresh_hours
    names = [name for name in data_directory.list_dataset_names() if _is_behind(data_directory, name, hours)]
    findings = [f"Behind their files for over {hours:g} hours: {', '.join(names)}."] if names else []
    findings += map(STRAY_FILE_MESSAGE.format, data_directory.list_stray_files())
    finding = " ".join(findings) or "All are current."
    if findings:
        send_alert("check fresh failed", finding, None, context.run.run_id)
    return dg.AssetCheckResult(passed=not findings, severity=dg.AssetCheckSeverity.WARN, metadata={"finding": finding})
