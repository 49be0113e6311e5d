"""The real UI and daemon, driven as an engineer would."""

import sys

import polars as pl
import psutil
import pytest
import servers
from playwright.sync_api import TimeoutError as PlaywrightTimeoutError
from playwright.sync_api import expect
from support import read_published_table, write_dataset

from reviewrank_dagster.storage import releases

pytestmark = pytest.mark.browser
STALE_QUERY = "query($key: String) {assetNodes {assetKey {path} staleStatus(partition: $key)}}"


def list_successful_jobs(url):
    return [run["jobName"] for run in servers.list_runs(url) if run["status"] == "SUCCESS"]


def get_final_status(url, job_name):
    statuses = (run["status"] for run in servers.list_runs(url) if run["jobName"] == job_name)
    return next((status for status in statuses if status in ("SUCCESS", "FAILURE")), None)


def get_stale_assets(url, key):
    nodes = servers.query_graphql(url, STALE_QUERY, key=key)["assetNodes"]
    return {node["assetKey"]["path"][0] for node in nodes if node["staleStatus"] == "STALE"}


def follow_preview_link(page, name):
    """False if the dialog closed first, as it does whenever the asset's page refreshes its data."""
    dialog = page.get_by_role("dialog")
    try:
        if "/reports/" not in page.url:
            if not dialog.count():
                page.get_by_role("row").filter(has_text="preview").get_by_text("Show Markdown").click(timeout=10_000)
            dialog.get_by_role("link", name=name).first.click(timeout=10_000)
    except PlaywrightTimeoutError:
        return False
    return True


def test_the_landing_page_leads_to_a_named_items_picks_in_the_report(sample_copy, page):
    page.set_default_timeout(120_000)
    reviews = read_published_table(sample_copy, "reviews")
    item_id, item_name, _ = reviews.group_by("item_id", "item_name").len().sort("len").row(-1)
    picks = (
        read_published_table(sample_copy, "recommendations")
        .filter(pl.col("side").is_in(["favourable", "critical"]), item_id=item_id, rank=1)
        .join(reviews, on="review_id")
        .sort("side", descending=True)
    )
    with servers.run_ui(sample_copy.data_directory) as url:
        page.goto(url)
        page.get_by_role("link", name="Catalog").click()
        # The list renders only the rows in the viewport.
        page.set_viewport_size({"width": 1400, "height": 3200})
        page.locator("a[href^='/assets/recommendations']").first.click()
        with page.expect_popup() as popup:
            page.get_by_role("link", name="/reports/").click()
        expect(popup.value.locator(".verdict")).to_contain_text("sort", timeout=60_000)
        servers.wait_until(lambda: follow_preview_link(page, item_name), "the preview's link")
        assert page.text_content("#item h2") == item_name
        assert page.locator("#pair .text").all_text_contents() == picks["text"].to_list()
        assert page.locator("#pair .review-id code").all_text_contents() == picks["review_id"].to_list()


def test_a_dropped_file_is_picked_up_and_its_cities_are_backfilled(data_directory, page, sample_reviews):
    page.set_default_timeout(120_000)
    (data_directory.root / "raw" / "shop").mkdir()
    with servers.run_ui(data_directory) as url:
        dataset = write_dataset(data_directory, sample_reviews.head(5000))
        page.goto(f"{url}/locations/reviewrank/sensors/new_and_changed_files")
        page.get_by_text("1 run requested").first.wait_for()
        servers.wait_until(lambda: list_successful_jobs(url) == ["rank_reviews"], "the sensor's run")
        assert len(read_published_table(dataset, "scores")) == 5000

        cities = ["shop__kyoto__all", "shop__lisbon__all"]
        page.goto(f"{url}/locations/reviewrank/jobs/rank_reviews")
        page.get_by_role("button", name="Materialize all").click()
        page.get_by_text("Select a partition or create one").click()
        for city in cities:
            page.get_by_role("menuitem").filter(has_text=city).click()
        page.get_by_text("Launch runs to materialize").click()
        page.get_by_role("button", name="Launch backfill").click()
        assert (
            servers.wait_until(lambda: servers.get_finished_backfill_status(url), "the backfill") == "COMPLETED_SUCCESS"
        )
        assert set(releases.scan_all_metrics(dataset).collect()["partition"]) == {"shop__all__all", *cities}
        assert get_stale_assets(url, "shop__all__all") == set()

        write_dataset(data_directory, sample_reviews.tail(1000), file="later.parquet")
        servers.wait_until(lambda: len(read_published_table(dataset, "scores")) == 6000, "the new scores")
        servers.wait_until(lambda: all(run["status"] == "SUCCESS" for run in servers.list_runs(url)), "the refresh")
        assert "refresh_scores" in list_successful_jobs(url)
        # Rescored without retraining, which the marks show.
        assert "training_set" in get_stale_assets(url, "shop__all__all")
        assert "scores" not in get_stale_assets(url, "shop__all__all")


def test_the_study_is_launched_from_the_ui_and_its_page_is_served(shop, page):
    page.set_default_timeout(120_000)
    with servers.run_ui(shop.data_directory) as url:
        page.goto(f"{url}/locations/reviewrank/jobs/study_papers")
        page.get_by_role("button", name="Materialize all").click()
        page.get_by_text("Select a partition or create one").click()
        page.get_by_role("menuitem").filter(has_text="shop__all__all").click()
        page.get_by_text("Launch runs to materialize").click()
        page.get_by_role("button", name="Launch 1 run").click()
        assert servers.wait_until(lambda: get_final_status(url, "study_papers"), "the study's run") == "SUCCESS"
        page.goto(f"{url}/assets/study_report")
        with page.expect_popup() as popup:
            page.get_by_role("link", name="/studies/").click()
        expect(popup.value.locator("body")).to_contain_text("Ghenai", timeout=60_000)


def test_kill_stops_a_ui_that_a_script_started_in_the_background(data_directory):
    port = servers.find_free_port()
    (data_directory.root / "raw" / "shop").mkdir()
    # A shell starts `command &` with SIGINT ignored.
    command = ("sh", "-c", 'trap "" INT; exec "$@"', "sh", sys.executable, "-m", "reviewrank_dagster")
    with servers.run_process(*command, "ui", "--port", port) as process:
        servers.wait_until(lambda: servers.query_graphql(f"http://127.0.0.1:{port}", "{assetNodes {id}}"), "the UI")
        children = psutil.Process(process.pid).children(recursive=True)
        process.terminate()
        process.wait(60)
        servers.wait_until(lambda: not any(map(is_alive, children)), "the UI's processes to end", seconds=60)


def is_alive(process):
    return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
