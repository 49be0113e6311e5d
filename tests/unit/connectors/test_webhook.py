"""Payloads and failure handling of the webhook, against a mock server on loopback."""

import json
import logging
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import urlsplit

import pytest
import requests

from reviewrank_dagster.connectors import webhook
from reviewrank_dagster.connectors.webhook import send_notification

TOKEN = "SECRETTOKEN123"
CHAT_URLS = {
    "slack": f"https://hooks.slack.com/services/T000/B000/{TOKEN}",
    "discord": f"https://discord.com/api/webhooks/1234/{TOKEN}",
    "google_chat": f"https://chat.googleapis.com/v1/spaces/AAAA/messages?key=KEY&token={TOKEN}",
    "teams": f"https://a.westus.logic.azure.com/workflows/abc/triggers/manual/paths/invoke?api-version=1&sig={TOKEN}",
}


@pytest.fixture
def mock_server(monkeypatch):
    """Records each payload and answers with `response`. Every request of Apprise is redirected to it."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.payloads.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            server.may_respond.wait()
            self.wfile.write(server.response)

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.payloads, server.url = [], f"http://127.0.0.1:{server.server_port}"
        server.response = b"HTTP/1.0 200 OK\r\nContent-Length: 2\r\n\r\nok"
        server.may_respond = threading.Event()
        server.may_respond.set()
        send = requests.adapters.HTTPAdapter.send

        def send_to_mock(adapter, request, **options):
            request.url = f"{server.url}{urlsplit(request.url).path}?{urlsplit(request.url).query}"
            return send(adapter, request, **{**options, "proxies": {}})

        monkeypatch.setattr(requests.adapters.HTTPAdapter, "send", send_to_mock)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.may_respond.set()
        server.shutdown()


def test_other_urls_receive_the_documented_json(mock_server):
    assert send_notification(mock_server.url, "run failed", "a <b>", "shop__all__all", "run1")
    assert send_notification(mock_server.url, "release published", "3 reviews", None, "run2", {"review_count": 3})
    assert mock_server.payloads[0] == {
        "text": "reviewrank: run failed in shop__all__all: a &lt;b&gt;",
        "event": "run failed",
        "message": "a <b>",
        "partition": "shop__all__all",
        "run_id": "run1",
    }
    assert mock_server.payloads[1]["details"] == {"review_count": 3}


@pytest.mark.parametrize(
    ("service", "get_text"),
    [
        ("slack", lambda payload: payload["attachments"][0]["text"]),
        ("discord", lambda payload: payload["content"]),
        ("google_chat", lambda payload: payload["text"]),
        ("teams", lambda payload: payload["attachments"][0]["content"]["body"][-1]["text"]),
    ],
)
def test_chat_services_receive_their_own_format_without_mentions(mock_server, service, get_text):
    message = "@everyone <!channel> <users/all> " + "x" * 5000
    assert send_notification(CHAT_URLS[service], "run failed", message, "shop", "run1")
    [payload] = mock_server.payloads
    text = get_text(payload)
    assert "run failed in shop" in text and len(text) <= 1000
    assert "@everyone" not in text
    assert service not in ("slack", "google_chat") or "<" not in text
    # Google Chat rejects unknown keys.
    assert "run_id" not in payload


@pytest.mark.parametrize("service", [None, *CHAT_URLS])
@pytest.mark.parametrize(
    "response",
    [f"garbage {TOKEN}\r\n\r\n".encode(), b"HTTP/1.0 404 No\r\nmalformed header\r\n\r\n", b""],
    ids=["status line", "header", "empty"],
)
def test_malformed_response_is_logged_without_the_url(mock_server, caplog, service, response):
    caplog.set_level(logging.DEBUG)
    mock_server.response = response
    assert not send_notification(CHAT_URLS.get(service, f"{mock_server.url}/{TOKEN}"), "run failed", "", None, "run1")
    assert "could not be called" in caplog.text and TOKEN not in caplog.text


@pytest.mark.parametrize("template", ["{url}/a b/{token}", "{token}", "http://[{token}", "{url}/é{token}"])
def test_invalid_url_is_logged_without_the_url(mock_server, caplog, template):
    assert not send_notification(template.format(url=mock_server.url, token=TOKEN), "run failed", "", None, "run1")
    assert "could not be called" in caplog.text and TOKEN not in caplog.text


def test_unresponsive_webhook_times_out(mock_server, monkeypatch):
    monkeypatch.setattr(webhook, "TIMEOUT_SECONDS", 0.1)
    mock_server.may_respond.clear()
    assert not send_notification(mock_server.url, "run failed", "", None, "run1")
