"""Incremental fetches from a real Postgres server."""

import os

import polars as pl
import pytest
from connector_servers import POSTGRES_PASSWORD, connect_to_shop

from reviewrank_dagster.connectors import postgres_source
from reviewrank_dagster.connectors.failures import call_connector
from reviewrank_dagster.core.settings.connectors import SourceSettings
from reviewrank_dagster.errors import ReviewrankError

pytestmark = pytest.mark.servers


@pytest.fixture
def shop(database, monkeypatch):
    # Most rows are then outside the window that is compared by content, as in a large table.
    monkeypatch.setattr(postgres_source, "RECENT_ROW_COUNT", 2)
    database.execute("""
        create table reviews (id int primary key, text text, updated_at timestamptz);
        insert into reviews select i, 'Text ' || i, '2024-01-01Z'::timestamptz + i * interval '1 day'
        from generate_series(1, 10) as i""")
    return database


class Fetcher:
    def __init__(self, directory, query="select * from reviews", **settings):
        self.source = SourceSettings(url_env="SHOP_DATABASE_URL", query=query, **settings)
        self.path, self.result = directory / "rows.parquet", None

    def fetch_rows(self):
        previous = (self.result.state, self.result.hashes.lazy()) if self.result else (None, None)
        has_changed = not self.result or postgres_source.has_changed(self.source, previous[0], 10)
        result = call_connector("source", lambda: postgres_source.fetch_query(self.source, *previous, self.path))
        assert has_changed == (result is not None)
        self.result = result or self.result
        return pl.read_parquet(self.path) if result else pl.DataFrame({"text": []})

    def fetch_texts(self):
        return sorted(self.fetch_rows()["text"])


def test_values_arrays_and_time_zones_are_intact(shop, tmp_path):
    query = r"""select '2024-06-01 12:00:00.123456+05:30'::timestamptz as "Date $1", '' as empty, null::int as missing,
        array['a,b', 'c"d', null, '{e}'] as tags, null::int[] as sizes, 9007199254740993 as id, true as verified,
        e'one\r\n"two" 100%\n\\.\n' as text where 'x' like '%x' -- a comment"""
    assert Fetcher(tmp_path, query).fetch_rows().row(0, named=True) == {
        "Date $1": "2024-06-01 06:30:00.123456+00",
        "empty": "",
        "missing": None,
        "tags": ["a,b", 'c"d', None, "{e}"],
        "sizes": None,
        "id": "9007199254740993",
        "verified": "true",
        "text": 'one\r\n"two" 100%\n\\.\n',
    }


def test_without_a_cursor_each_change_is_a_snapshot(shop, tmp_path):
    fetcher = Fetcher(tmp_path, "select * from reviews;")
    assert len(fetcher.fetch_texts()) == 10 and fetcher.fetch_texts() == []
    shop.execute("update reviews set text = 'Edited' where id = 1")
    assert len(fetcher.fetch_texts()) == 10 and fetcher.result.is_snapshot


def test_cursor_fetches_only_changed_rows_including_ties_and_nulls(shop, tmp_path):
    fetcher = Fetcher(tmp_path, cursor_column="updated_at")
    assert len(fetcher.fetch_texts()) == 10 and fetcher.fetch_texts() == []
    shop.execute("insert into reviews values (11, 'Tie', '2024-01-11Z'), (12, 'No cursor', null)")
    assert fetcher.fetch_texts() == ["No cursor", "Tie"] and not fetcher.result.is_snapshot
    for text in ("Edited within the cursor's resolution", "Tie"):
        shop.execute("update reviews set text = %s where id = 11", [text])
        assert fetcher.fetch_texts() == [text]


@pytest.mark.parametrize("query", ["select * from reviews", "select text, updated_at from reviews"])
def test_row_that_commits_after_newer_rows_were_fetched_is_not_missed(shop, tmp_path, query):
    fetcher = Fetcher(tmp_path, query, cursor_column="updated_at")
    fetcher.fetch_rows()
    with connect_to_shop() as slow_transaction:
        slow_transaction.execute("insert into reviews values (11, 'Late insert', '2024-01-20Z')")
        slow_transaction.execute("update reviews set text = 'Late update', updated_at = '2024-01-21Z' where id = 1")
        shop.execute("insert into reviews select i, 'New', date '2025-01-01' + i from generate_series(20, 24) as i")
        assert fetcher.fetch_texts() == ["New"] * 5
    assert fetcher.fetch_texts() == ["Late insert", "Late update"]


def test_deleted_key_causes_a_snapshot(shop, tmp_path):
    fetcher = Fetcher(tmp_path, cursor_column="updated_at")
    fetcher.fetch_rows()
    shop.execute("delete from reviews where id = 3")
    assert len(fetcher.fetch_texts()) == 9 and fetcher.result.is_snapshot


def test_initially_empty_table_with_an_integer_cursor(shop, tmp_path):
    fetcher = Fetcher(tmp_path, "select * from reviews where id > 10", cursor_column="id")
    assert fetcher.fetch_texts() == []
    shop.execute("insert into reviews values (11, 'First', now())")
    assert fetcher.fetch_texts() == ["First"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"query": "select * from missing"}, 'relation "missing" does not exist'),
        ({"query": "select text::int from reviews"}, "InvalidTextRepresentation"),
        ({"query": "select id, id from reviews"}, "more than one column named 'id'"),
        ({"cursor_column": "changed"}, "cursor_column 'changed' is not a column of the query: id, text, updated_at"),
        ({"query": "select * from reviews for update"}, "read-only transaction"),
    ],
)
def test_query_error_names_the_cause_but_no_cell_value(shop, tmp_path, settings, message):
    with pytest.raises(ReviewrankError, match=message) as raised:
        Fetcher(tmp_path, **settings).fetch_rows()
    assert "Text 1" not in str(raised.value) and raised.value.__context__ is None


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (POSTGRES_PASSWORD, f"{POSTGRES_PASSWORD}x", "rejected the user name or password"),
        (POSTGRES_PASSWORD, f"{POSTGRES_PASSWORD}%zz", "URL is malformed"),
        ("/shop_", "/missing_", "database does not exist"),
        ("postgresql:", "mysql:", "must start with postgresql://"),
    ],
)
def test_connection_error_does_not_quote_the_password(shop, tmp_path, monkeypatch, old, new, message):
    monkeypatch.setenv("SHOP_DATABASE_URL", os.environ["SHOP_DATABASE_URL"].replace(old, new))
    with pytest.raises(ReviewrankError, match=message) as raised:
        Fetcher(tmp_path).fetch_rows()
    assert POSTGRES_PASSWORD not in str(raised.value)
