"""Posts events to the user's webhook, in the payload format of the service that the URL names."""

import html
import json
import logging
import threading
import urllib.request
from collections.abc import Mapping
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

if TYPE_CHECKING:
    from apprise import NotifyBase

TIMEOUT_SECONDS = 10
# Below the smallest limit of the chat services, which is Teams' 1,000.
MAX_CHAT_MESSAGE_LENGTH = 900
THREAD_NAME = "reviewrank-webhook"
# These log the URL, whose path is a credential: urllib3 does so at WARNING level for a malformed response.
LIBRARY_LOGGERS = ("apprise", "urllib3.connection", "urllib3.connectionpool", "urllib3.poolmanager")

logger = logging.getLogger("reviewrank")


def send_notification(
    url: str | None,
    event: str,
    message: str,
    partition: str | None,
    run_id: str,
    details: Mapping[str, object] | None = None,
) -> bool:
    """Returns whether the webhook accepted the event within TIMEOUT_SECONDS. Never raises, and never logs `url`.

    Chat services receive only the summary, so `message` should state what matters in `details`.
    """
    if not url:
        return False
    summary = f"reviewrank: {event} in {partition or 'a run'}: {message}"
    fields: dict[str, object] = {"event": event, "message": message, "partition": partition, "run_id": run_id}
    if details is not None:
        fields["details"] = dict(details)
    outcomes: list[str | None] = []

    def post_event() -> None:
        try:
            if service := _find_chat_service(url.strip()):
                outcomes.append(None if _post_to_chat(service, summary) else "the request failed")
            else:
                _post_json(url.strip(), {"text": html.escape(summary, quote=False), **fields})
                outcomes.append(None)
        except Exception as error:
            # Only the type: many error messages quote the URL.
            outcomes.append(type(error).__name__)

    for name in LIBRARY_LOGGERS:
        logging.getLogger(name).addFilter(_is_from_other_thread)
    # A socket timeout bounds each read, but not a response that arrives byte by byte.
    thread = threading.Thread(target=post_event, name=THREAD_NAME, daemon=True)
    thread.start()
    thread.join(TIMEOUT_SECONDS)
    if failure := (outcomes[0] if outcomes else "timeout"):
        logger.warning("REVIEWRANK_WEBHOOK could not be called (%s).", failure)
    return failure is None


def _is_from_other_thread(record: logging.LogRecord) -> bool:
    return record.threadName != THREAD_NAME


def _find_chat_service(url: str) -> NotifyBase | None:
    """Returns Apprise's client for an incoming-webhook URL of Slack, Discord, Google Chat or Teams."""
    from apprise import AppriseAsset
    from apprise.plugins.discord import NotifyDiscord
    from apprise.plugins.google_chat import NotifyGoogleChat
    from apprise.plugins.slack import NotifySlack
    from apprise.plugins.workflows import NotifyWorkflows

    plugins: list[type[NotifyBase]] = [NotifyDiscord, NotifyGoogleChat, NotifyWorkflows]
    # Slack's Workflow Builder URLs map JSON keys to variables, so they get the JSON document.
    if urlsplit(url).path.startswith("/services/"):
        plugins.append(NotifySlack)
    asset = AppriseAsset(app_id="reviewrank", app_desc="reviewrank", image_url_mask="", image_url_logo="")
    for plugin in plugins:
        if arguments := plugin.parse_native_url(url):
            return plugin(**{**arguments, "asset": asset})
    return None


def _post_to_chat(service: NotifyBase, summary: str) -> bool:
    from apprise import NotifyFormat

    # The zero-width space keeps a file named "@everyone" from becoming a mention.
    body = summary[:MAX_CHAT_MESSAGE_LENGTH].replace("@", "@\u200b")
    return bool(service.notify(body=body, body_format=NotifyFormat.TEXT))


def _post_json(url: str, payload: Mapping[str, object]) -> None:
    if urlsplit(url).scheme not in ("http", "https"):
        raise ValueError("url must start with http:// or https://")
    body = json.dumps(payload, default=str).encode()
    request = urllib.request.Request(url, body, {"Content-Type": "application/json"})
    urllib.request.urlopen(request, timeout=TIMEOUT_SECONDS).close()
