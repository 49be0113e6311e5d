"""Whether a dataset's connectors have work to do. It does not import Dagster."""

import threading
from contextlib import suppress
from pathlib import Path

from reviewrank_dagster.core.settings.dataset import Settings
from reviewrank_dagster.defs.delivery import is_delivery_pending
from reviewrank_dagster.storage.data_directory import Dataset

__all__ = ["has_new_source_data", "is_delivery_pending"]

# A sensor tick has 60 seconds for all datasets.
POLL_TIMEOUT_SECONDS = 5

# By state file: its modification time when a poll timed out. Such sources are not polled again until they are fetched.
_timed_out_polls: dict[Path, int] = {}


def has_new_source_data(dataset: Dataset, settings: Settings) -> bool:
    """Also true if a poll fails or exceeds POLL_TIMEOUT_SECONDS: the run that follows reports the cause."""
    if not settings.sources:
        return False
    from reviewrank_dagster.defs import fetching

    state_path = fetching.get_state_path(dataset)
    if not state_path.exists() or _timed_out_polls.get(state_path) == state_path.stat().st_mtime_ns:
        return True
    state, is_unchanged = fetching.load_fetch_state(dataset), threading.Event()

    def poll_sources() -> None:
        with suppress(Exception):
            sources = fetching.iterate_sources(settings)
            if not any(
                fetching.has_source_changed(state, name, source, POLL_TIMEOUT_SECONDS) for _, name, source in sources
            ):
                is_unchanged.set()

    thread = threading.Thread(target=poll_sources, daemon=True)
    thread.start()
    thread.join(POLL_TIMEOUT_SECONDS)
    if thread.is_alive():
        _timed_out_polls[state_path] = state_path.stat().st_mtime_ns
    return not is_unchanged.is_set()
