"""Sends run events to the webhook that REVIEWRANK_WEBHOOK names."""

from typing import Any

from reviewrank_dagster.core.environment import get_environment


def send_alert(
    event: str, message: str, partition: str | None, run_id: str, details: dict[str, Any] | None = None
) -> None:
    if webhook := get_environment().webhook:
        from reviewrank_dagster.connectors.webhook import send_notification

        send_notification(webhook.get_secret_value(), event, message, partition, run_id, details)
