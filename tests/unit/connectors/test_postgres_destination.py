"""Deliveries to a real Postgres server."""

from datetime import UTC, datetime

import polars as pl
import pytest
from psycopg import sql

from reviewrank_dagster.connectors.postgres_destination import DeliveryResult, ReleaseRow, deliver_release
from reviewrank_dagster.core import schemas
from reviewrank_dagster.core.settings.connectors import DestinationSettings
from reviewrank_dagster.errors import ReviewrankError

pytestmark = pytest.mark.servers
SCORES = {"r1": 0.1 + 0.2, "": 1e-300, 'a,"b"\n\\.\n\'); --': 0.5, "NULL": 2.0, " é ": 1 / 3}


def deliver_scores(release, scores, schema="reviewrank", dataset="shop", topic="zip"):
    rows = {
        schemas.SCORES: [(key, "tent", value, value, 1, None, None, "v1") for key, value in scores.items()],
        schemas.RECOMMENDATIONS: [("tent", "critical", 1, max(scores, key=scores.get), 0.5, "")],
        schemas.TOPICS: [("tent", "critical", 1, topic, 2, "r1", "The zip broke.")],
    }
    return deliver_release(
        DestinationSettings(url_env="SHOP_DATABASE_URL", schema=schema),
        ReleaseRow(dataset, release, "v1", datetime(2024, 1, 1, tzinfo=UTC)),
        {table.name: pl.LazyFrame(values, table.schema, orient="row") for table, values in rows.items()},
    )


@pytest.mark.parametrize("schema", ["reviewrank", 'My "schema"; 100%s {0} $1'])
def test_second_delivery_writes_only_the_changed_rows(database, schema):
    query = sql.SQL("select review_id, score, xmin::text from {}").format(sql.Identifier(schema, "scores"))
    assert deliver_scores("1", SCORES, schema) == DeliveryResult(7, 0)
    first_rows = set(database.execute(query))
    assert {row[:2] for row in first_rows} == set(SCORES.items())
    assert deliver_scores("1", SCORES, schema) == DeliveryResult(0, 0)
    scores = {key: value for key, value in SCORES.items() if key} | {"r1": 0.4, "r2": 0.6}
    assert deliver_scores("2", scores, schema) == DeliveryResult(2, 1)
    second_rows = set(database.execute(query))
    assert {row[:2] for row in second_rows} == set(scores.items())
    # xmin is the transaction that wrote the row.
    assert {row[0] for row in second_rows - first_rows} == {"r1", "r2"}


def test_views_and_grants_survive_and_a_dropped_table_returns(database):
    deliver_scores("1", SCORES)
    database.execute("""create view page as select * from reviewrank.scores;
        grant select on reviewrank.scores to public; drop table reviewrank.topics""")
    assert deliver_scores("1", SCORES) == DeliveryResult(1, 0)
    deliver_scores("2", {"r9": 1.0})
    assert database.execute("select review_id from page").fetchall() == [("r9",)]
    assert database.execute("select has_table_privilege('public', 'reviewrank.scores', 'select')").fetchone()[0]


def test_failure_in_the_last_table_rolls_back_the_others(database):
    deliver_scores("1", SCORES)
    database.execute("alter table reviewrank.topics add check (topic <> 'pole')")
    with pytest.raises(Exception, match="check constraint"):
        deliver_scores("2", {"r9": 1.0}, topic="pole")
    query = "select release, (select count(*) from reviewrank.scores) from reviewrank.release"
    assert database.execute(query).fetchall() == [("1", len(SCORES))]


def test_tables_of_the_user_or_of_another_dataset_are_not_touched(database):
    database.execute("create table public.topics as select 1 as id")
    with pytest.raises(ReviewrankError, match=r"public\.topics exists"):
        deliver_scores("1", SCORES, "public")
    assert database.execute("select id, to_regclass('public.scores') from public.topics").fetchall() == [(1, None)]
    deliver_scores("1", SCORES)
    with pytest.raises(ReviewrankError, match="for the dataset 'hotels'"):
        deliver_scores("1", {"r9": 1.0}, dataset="hotels")
