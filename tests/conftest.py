import gc
import json
import os
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
from hypothesis import settings

from reviewrank_dagster import sample
from reviewrank_dagster.deployment.instance import open_instance
from reviewrank_dagster.storage.data_directory import DataDirectory
from reviewrank_dagster.storage.files import acquire_lock

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=30)
settings.load_profile("seeded")

pytest_plugins = ["connector_servers", "shop_fixtures"]

# As in the command line. The default has the collector walk every library's objects again and again.
gc.set_threshold(50_000)

SHARED = Path(__file__).resolve().parents[2] / "shared"


def run_cli(data, *arguments, check=True, **environment):
    done = subprocess.run(
        [sys.executable, "-m", "reviewrank_dagster", *map(str, arguments)],
        env={**os.environ, "REVIEWRANK_DATA": str(data), **environment},
        capture_output=True,
        text=True,
    )
    assert "Traceback" not in done.stderr, done.stderr
    assert not (check and done.returncode), done.stderr
    return done


@pytest.fixture(autouse=True)
def private_environment(monkeypatch, tmp_path):
    """No test may reach the user's own data directory, instance or webhook."""
    for name in [name for name in os.environ if name.startswith(("REVIEWRANK_", "DAGSTER_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("REVIEWRANK_DATA", str(tmp_path / "data"))
    monkeypatch.setenv("DAGSTER_HOME", str(tmp_path / "data" / "dagster"))


@pytest.fixture
def data_directory(tmp_path):
    data = DataDirectory.locate(tmp_path / "data")
    data.prepare()
    return data


@pytest.fixture
def cli(data_directory):
    return lambda *arguments, **options: run_cli(data_directory.root, *arguments, **options)


@pytest.fixture(scope="session")
def sample_reviews():
    return sample.generate()


@pytest.fixture(scope="session")
def published_sample(tmp_path_factory):
    """The built-in sample after `reviewrank run`, shared by all workers. Tests that change it use `sample_copy`."""
    base = tmp_path_factory.getbasetemp()
    root = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "published-sample"
    with acquire_lock(root.with_suffix(".lock")):
        if not root.exists():
            run_cli(root, "run")
    return DataDirectory.locate(root).get_dataset(sample.SAMPLE_NAME)


@pytest.fixture
def sample_copy(published_sample, data_directory):
    # Another worker's command may be using the original's temporary files.
    ignore = shutil.ignore_patterns("tmp")
    shutil.copytree(
        published_sample.data_directory.root, data_directory.root, symlinks=True, ignore=ignore, dirs_exist_ok=True
    )
    return data_directory.get_dataset(sample.SAMPLE_NAME)


@pytest.fixture(scope="session")
def real_data():
    if not (SHARED / "data").is_dir():
        pytest.skip("needs ../shared/data")
    return SHARED / "data"


@pytest.fixture
def page():
    """A page in headless Chromium. Tests that use it are marked `browser`."""
    from playwright.sync_api import sync_playwright

    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    assert chromium, "browser tests need Chromium on PATH"
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=["--disable-quic"])
        yield browser.new_page(viewport={"width": 1400, "height": 1000})
        browser.close()


@pytest.fixture
def instance(data_directory):
    """The Dagster instance of the test's data directory."""
    with open_instance(data_directory) as dagster_instance:
        yield dagster_instance


@pytest.fixture
def webhook(monkeypatch):
    """The JSON bodies that REVIEWRANK_WEBHOOK receives."""
    bodies = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            bodies.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(204)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("REVIEWRANK_WEBHOOK", f"http://127.0.0.1:{server.server_port}/")
        yield bodies
        server.shutdown()
