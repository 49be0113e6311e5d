import duckdb
import polars as pl
import pytest
from conftest import run_cli
from support import read_published_table

from reviewrank_dagster.core.schemas import USERS
from reviewrank_dagster.errors import ReviewrankError
from reviewrank_dagster.storage import releases


def test_added_files_may_share_a_name_and_the_summary_lists_their_problems(data_directory, cli, tmp_path):
    paths = tmp_path / "a" / "reviews.csv", tmp_path / "b [it's]" / "reviews.csv"
    for path, rows in zip(paths, ("A fine kettle.,-3\nIt leaks.,2\n", "It whistles.,1\n"), strict=True):
        path.parent.mkdir()
        path.write_text(f"text,helpful_votes\n{rows}")
    output = cli("run", *paths, "--name", "shop").stdout
    assert "reviewrank top shop" in output and "set to null (1)" in output and "export shop problems" in output
    assert len(read_published_table(data_directory.get_dataset("shop"), "scores")) == 3


def test_a_refused_file_leaves_the_dataset_unchanged(shop, cli, tmp_path):
    release = releases.get_current_release(shop)
    (path := tmp_path / "ratings.csv").write_text("item_id,stars\na,5\n")
    result = cli("run", path, "--name", shop.name, check=False)
    assert result.returncode == 1 and "ratings.csv" in result.stderr and "text" in result.stderr
    assert not list(shop.raw.rglob("ratings.csv")) and path.exists()
    assert "0 added, 0 updated, 1,500 unchanged, 0 withdrawn" in cli("run").stdout
    assert releases.get_current_release(shop) == release


def test_a_broken_dataset_or_a_file_outside_any_blocks_no_other_dataset(data_directory, cli, sample_reviews):
    for name, text in (("a-broken", "stars\n5\n"), ("good", sample_reviews.head(20).write_csv())):
        data_directory.get_dataset(name).raw.mkdir()
        (data_directory.get_dataset(name).raw / "reviews.csv").write_text(text)
    (data_directory.root / "raw" / "misplaced.csv").touch()
    result = cli("run", check=False)
    assert result.returncode == 1 and "a-broken" in result.stderr and "raw/misplaced.csv is not used" in result.stderr
    assert len(read_published_table(data_directory.get_dataset("good"), "scores")) == 20


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["run", "absent.csv"], "absent.csv: no such file"),
        (["run", "--name", "../up"], "cannot name a dataset"),
        (["run", "--replace"], "--replace needs a PATH"),
        (["erase", "synthetic-sample"], "pass --review ID or --user ID"),
        (["top", "nothing", "x"], "has no dataset 'nothing'"),
        (["export", "synthetic-sample", "scores", "-o", "x.txt"], "x.txt"),
        (["restore", "synthetic-sample", "v9"], "Kept models: v1"),
        (["worker"], "REVIEWRANK_BROKER_URL"),
    ],
)
def test_a_failure_is_one_message(published_sample, arguments, cause):
    result = run_cli(published_sample.data_directory.root, *arguments, check=False)
    assert result.returncode == 1 and cause in result.stderr and len(result.stderr.splitlines()) == 1


def test_a_moved_data_directory_is_up_to_date_and_its_views_work_after_the_next_run(sample_copy, tmp_path):
    moved = sample_copy.data_directory.root.rename(tmp_path / "it's [moved] *")
    run_cli(moved, "export", sample_copy.name, "scores", "-o", tmp_path / "scores.parquet")
    assert "Training" not in run_cli(moved, "run").stdout
    with duckdb.connect(moved / "reviewrank.duckdb", read_only=True) as db:
        assert db.execute(f'select count(*) from "{sample_copy.name}".scores').fetchone() == (6000,)


def test_a_newer_stored_format_is_refused(data_directory, cli):
    (data_directory.root / "format.json").write_text('{"version": 99}')
    assert "stored format 99" in cli("run", check=False).stderr


def test_a_table_with_a_repeated_key_or_wrong_type_is_not_published(tmp_path):
    users = pl.DataFrame({"user_id": ["a", "a"]}).match_to_schema(USERS.schema, missing_columns="insert")
    for table, cause in (
        (users, "repeated or missing keys"),
        (users.cast({"fans": pl.String}), "mistyped columns: fans"),
    ):
        table.write_parquet(tmp_path / "users.parquet")
        with pytest.raises(ReviewrankError, match=cause):
            USERS.validate(tmp_path / "users.parquet")
