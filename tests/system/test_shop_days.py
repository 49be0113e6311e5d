"""Three days of a shop, with reviews in Postgres, its catalogue in S3, and a reader throughout."""

import re
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import pytest
import servers
from connector_servers import POSTGRES_PASSWORD, S3_SECRET_KEY, connect_to_shop
from support import read_published_table, update_dataset, write_dataset

from reviewrank_dagster.errors import ReviewrankError
from reviewrank_dagster.storage import releases

pytestmark = pytest.mark.servers
MANUAL = (Path(__file__).parents[2] / "docs" / "connectors.md").read_text(encoding="utf-8")
SETTINGS = re.findall(r"```toml\n(.*?)```", MANUAL, re.DOTALL)[0]
GRANTS, *PAGE_QUERIES = re.findall(r"```sql\n(.*?)```", MANUAL, re.DOTALL)
READER_QUERY = """select release, (select count(*) from reviewrank.scores), (select count(*) from reviewrank.topics),
    (select md5(string_agg(review_id || score, ',' order by item_id, side, rank)) from page) from reviewrank.release"""
REMOVED_TEXT = "The owner's private number is scribbled beside the door."


def create_shop(database, reviews):
    database.execute("""create table product_reviews (id bigint primary key, product_id int, customer_id text,
        created_at timestamptz, rating int, body text, upvotes int, downvotes int, is_published bool default true,
        updated_at timestamptz default now())""")
    columns = "id, product_id, customer_id, created_at, rating, body, upvotes, downvotes"
    with database.cursor().copy(f"copy product_reviews ({columns}) from stdin") as copy:
        for index, row in enumerate(reviews.iter_rows(named=True)):
            votes = (row["helpful_votes"], row["total_votes"] - row["helpful_votes"])
            copy.write_row(
                (index, 40 + index % 20, row["user_id"], row["date"], int(row["stars"]), row["text"], *votes)
            )


@contextmanager
def run_reader():
    """Yields the distinct results that a storefront sees."""
    results, stop_event = set(), threading.Event()

    def query_repeatedly():
        with connect_to_shop(autocommit=True) as connection:
            connection.execute("set role storefront")
            while not stop_event.wait(0.05):
                results.add(connection.execute(READER_QUERY).fetchone())

    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(query_repeatedly)
        try:
            yield results
        finally:
            stop_event.set()
            future.result()


def assert_delivered(database, dataset):
    for table in ("scores", "recommendations", "topics"):
        expected = read_published_table(dataset, table).rows()
        assert expected and set(database.execute(f"select * from reviewrank.{table}")) == set(expected)
    result = database.execute(READER_QUERY).fetchone()
    assert result[0] == releases.get_current_release(dataset).path.name
    return result


def find_files_with(directory, text):
    return [path for path in directory.rglob("*") if path.is_file() and text.encode() in path.read_bytes()]


def test_backfill_delta_and_kill_during_delivery(data_directory, cli, database, bucket, sample_reviews, monkeypatch):
    def query_value(query):
        return database.execute(query).fetchone()[0]

    # Day 1: a backfill, with the manual's settings and queries.
    create_shop(database, sample_reviews.head(300))
    bucket.put("shop/items.csv", ("item_id,item_name\n" + "".join(f"{n},Tent {n}\n" for n in range(40, 60))).encode())
    (dataset := data_directory.get_dataset("shop")).raw.mkdir()
    (dataset.raw / "dataset.toml").write_text(f'{SETTINGS}[[sources]]\nurl = "s3://{bucket.config["bucket"]}/shop"\n')
    cli("run", "--name", "shop")
    database.execute(f"""create role storefront; {GRANTS}
        create view page as select * from reviewrank.recommendations; grant select on page to storefront""")
    expected_results = {assert_delivered(database, dataset)}
    assert all(database.execute(query).fetchall() for query in PAGE_QUERIES)
    assert read_published_table(dataset, "items").filter(item_id="42")["item_name"].item() == "Tent 42"

    with run_reader() as reader_results:
        # Day 2: an edit, votes, a new review, and a takedown of a pick.
        pick_id = query_value("select review_id from page where item_id = '42' and rank = 1")
        database.execute(f"""
            update product_reviews set body = body || ' The zip broke later.', updated_at = now() where id = 0;
            update product_reviews set upvotes = upvotes + 3, updated_at = now() where id = 1;
            insert into product_reviews values (9000, 41, 'new', now(), 2, $${REMOVED_TEXT}$$, 0, 0);
            update product_reviews set is_published = false, updated_at = now() where id = {pick_id}""")
        update_dataset(dataset)
        expected_results.add(assert_delivered(database, dataset))
        reviews = read_published_table(dataset, "reviews")
        assert len(reviews) == 300 and pick_id not in reviews["review_id"]
        assert reviews.filter(review_id="0")["text"].item().endswith("The zip broke later.")
        assert reviews.filter(review_id="1")["helpful_votes"].item() == sample_reviews["helpful_votes"][1] + 3

        # Day 3: a lock holds the delivery at its last statement, where the run is killed.
        database.execute("insert into product_reviews values (9001, 43, 'new', now(), 5, 'Dry in a storm, and light.')")
        with connect_to_shop() as blocker:
            blocker.execute("select from reviewrank.release for update")
            with servers.run_process(sys.executable, "-m", "reviewrank_dagster", "run", "--name", "shop"):
                is_blocked = "select count(*) from pg_stat_activity where wait_event_type = 'Lock'"
                servers.wait_until(lambda: query_value(is_blocked), "the delivery", 120)
        assert database.execute(READER_QUERY).fetchone() in expected_results
        release = releases.get_current_release(dataset)
        update_dataset(dataset)
        assert releases.get_current_release(dataset) == release
        expected_results.add(assert_delivered(database, dataset))
        assert query_value("select count(*) from reviewrank.scores where review_id = '9001'") == 1

        # `erase` reaches the destination, and holds although the source still has the review.
        cli("erase", "shop", "--review", "9000")
        expected_results.add(assert_delivered(database, dataset))
        assert query_value("select count(*) from reviewrank.scores where review_id = '9000'") == 0
    assert len(reader_results) >= 3 and reader_results <= expected_results

    cli("compact", "shop", "--yes")
    database.execute("delete from product_reviews where id = 5")
    update_dataset(dataset)
    last_result = assert_delivered(database, dataset)
    assert not {"5", "9000"} & set(read_published_table(dataset, "reviews")["review_id"])

    # The loss guard holds for fetched rows, and a source that cannot be reached fails the run.
    database.execute("delete from product_reviews where id > 100")
    with pytest.raises(ReviewrankError, match="--accept-loss"):
        update_dataset(dataset)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", f"{S3_SECRET_KEY}x")
    with pytest.raises(ReviewrankError, match=r"sources\[1\].*rejected the credentials"):
        update_dataset(dataset)
    assert assert_delivered(database, dataset) == last_result
    assert (
        find_files_with(data_directory.root, POSTGRES_PASSWORD)
        == find_files_with(data_directory.root, S3_SECRET_KEY)
        == []
    )


def test_withdrawing_the_last_review_empties_the_destination(data_directory, database, sample_reviews):
    settings = '[[destinations]]\nurl_env = "SHOP_DATABASE_URL"\nschema = "reviewrank"\n'
    update_dataset(dataset := write_dataset(data_directory, sample_reviews.head(2), settings=settings))
    assert database.execute("select count(*) from reviewrank.scores").fetchone() == (2,)
    (dataset.raw / "dataset.toml").write_text(f'exclude_reviews = ["r0", "r1"]\n{settings}')
    with pytest.raises(ReviewrankError, match="every review is withdrawn"):
        update_dataset(dataset)
    assert database.execute("select count(*) from reviewrank.scores").fetchone() == (0,)
