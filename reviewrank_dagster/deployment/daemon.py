"""Dagster's daemon, with a shorter wait before a backfill starts."""

from dagster._daemon import controller
from dagster._daemon.cli import main

# Dagster has no setting for it, and polls every 30 s.
BACKFILL_POLL_SECONDS = 2

if __name__ == "__main__":
    controller.DEFAULT_DAEMON_INTERVAL_SECONDS = BACKFILL_POLL_SECONDS
    main()
