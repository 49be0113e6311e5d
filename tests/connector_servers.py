"""Fixtures for real Postgres and MinIO servers on loopback. Tests that use them are marked `servers`."""

import os
import shutil
import subprocess
import tempfile
import urllib.request
import uuid
from pathlib import Path

import pytest
import servers

POSTGRES_PASSWORD = "pg-secret-4711"
S3_ACCESS_KEY, S3_SECRET_KEY = "test-access-key", "s3-secret-4711"


@pytest.fixture(scope="module")
def postgres_server():
    """Yields the URL without a database name. The server requires a password, and its time zone is not UTC."""
    programs = Path(shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"))).resolve().parent
    # Postgres refuses to run as root.
    user = {"user": "postgres"} if os.geteuid() == 0 else {}
    port = servers.find_free_port()
    with tempfile.TemporaryDirectory() as directory:
        if user:
            shutil.chown(directory, "postgres")
        Path(directory, "password").write_text(POSTGRES_PASSWORD)
        options = {"cwd": directory, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, **user}
        arguments = ["-D", "data", "-A", "scram-sha-256", "--pwfile=password", "-U", "postgres", "-E", "UTF8", "-N"]
        subprocess.run([programs / "initdb", *arguments], check=True, **options)
        arguments = ["-D", "data", "-k", directory, "-h", "127.0.0.1", "-p", port, "-F", "-c", "timezone=Asia/Tokyo"]
        with servers.run_process(programs / "postgres", *arguments, **options):
            is_ready = [programs / "pg_isready", "-q", "-h", "127.0.0.1", "-p", str(port)]
            servers.wait_until(lambda: subprocess.run(is_ready).returncode == 0, "Postgres", 60)
            yield f"postgresql://postgres:{POSTGRES_PASSWORD}@127.0.0.1:{port}"


@pytest.fixture
def database(postgres_server, monkeypatch):
    """An autocommit connection to an empty database, whose URL is in SHOP_DATABASE_URL."""
    import psycopg

    name = f"shop_{uuid.uuid4().hex}"
    with psycopg.connect(f"{postgres_server}/postgres", autocommit=True) as connection:
        connection.execute(f"create database {name}")
    monkeypatch.setenv("SHOP_DATABASE_URL", f"{postgres_server}/{name}")
    with connect_to_shop(autocommit=True) as connection:
        yield connection


def connect_to_shop(**options):
    import psycopg

    return psycopg.connect(os.environ["SHOP_DATABASE_URL"], **options)


@pytest.fixture(scope="module")
def s3_server(tmp_path_factory):
    """Yields the endpoint and the directory whose subdirectories are the buckets."""
    prefix = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "reviewrank/s3-server"
    program = shutil.which("minio") or shutil.which("minio", path=prefix / "bin")
    assert program, "MinIO is not installed; run .ci/install-s3-server"
    directory, address = tmp_path_factory.mktemp("minio"), f"127.0.0.1:{servers.find_free_port()}"
    environment = {
        "MINIO_ROOT_USER": S3_ACCESS_KEY,
        "MINIO_ROOT_PASSWORD": S3_SECRET_KEY,
        "MINIO_UPDATE": "off",
        "MINIO_BROWSER": "off",
    }
    arguments = ["--quiet", "--address", address, "--certs-dir", directory / "certs", directory / "buckets"]
    with servers.run_process(program, "server", *arguments, env=environment):
        servers.wait_until(lambda: urllib.request.urlopen(f"http://{address}/minio/health/cluster"), "MinIO", 60)
        yield f"http://{address}", directory / "buckets"


def set_s3_environment(monkeypatch, endpoint):
    """With a loopback endpoint and static credentials, the client contacts no other host."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_ENDPOINT_URL", endpoint)
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", S3_ACCESS_KEY)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", S3_SECRET_KEY)
    monkeypatch.setenv("AWS_REGION", "us-east-1")


@pytest.fixture
def bucket(s3_server, monkeypatch):
    """A client for an empty bucket, named `bucket.config["bucket"]`."""
    from obstore.store import S3Store

    endpoint, directory = s3_server
    name = f"exports-{uuid.uuid4().hex}"
    (directory / name).mkdir()
    set_s3_environment(monkeypatch, endpoint)
    return S3Store(name, client_options={"allow_http": True})
