import html
import tomllib
from urllib.parse import quote

import polars as pl
import pytest
from playwright.sync_api import expect
from report_support import MARKUP, build_reviews
from support import read_published_table, run_assets, write_dataset

from reviewrank_dagster.storage import releases

pytestmark = pytest.mark.browser


@pytest.fixture
def open_report(page):
    """Opens a dataset's report offline. The test fails on any console error, and on any request but for the file."""
    errors, urls = [], []
    page.context.set_offline(True)
    page.on("console", lambda message: message.type == "error" and errors.append(message.text))
    page.on("pageerror", lambda error: errors.append(error))
    page.on("request", lambda request: urls.append(request.url))
    yield lambda dataset, fragment="": page.goto(
        releases.get_report_path(dataset, f"{dataset.name}__all__all").as_uri() + fragment
    )
    assert not errors
    assert len(urls) == 1


def press_tab_until(page, selector):
    for _ in range(20):
        page.keyboard.press("Tab")
        if page.evaluate("selector => document.activeElement.matches(selector)", selector):
            return
    raise AssertionError(f"{selector} did not get the focus within 20 tab presses")


def test_an_item_is_reached_by_keyboard_and_the_list_sorts(page, open_report, published_sample):
    reviews = read_published_table(published_sample, "reviews")
    item_id, name = read_published_table(published_sample, "items").select("item_id", "item_name").row(17)
    picks = read_published_table(published_sample, "recommendations").filter(
        pl.col("side").is_in(["favourable", "critical"]), item_id=item_id, rank=1
    )
    picks = picks.join(reviews, on="review_id").sort("side", descending=True)
    open_report(published_sample)
    for selector in (".verdict", "#example .favourable article", "#example .critical article"):
        expect(page.locator(selector)).to_be_in_viewport(ratio=1)
    press_tab_until(page, "[href='#items']")
    page.keyboard.press("Enter")
    expect(page.locator("#search")).to_be_visible()
    press_tab_until(page, "#search")
    page.keyboard.type(name.upper() + "\n")
    expect(page.locator("#pair .text")).to_have_text(picks["text"].to_list())
    expect(page.locator("#pair .review-id code")).to_have_text(picks["review_id"].to_list())
    expect(page.locator("#first-pages h4")).to_have_text(["reviewrank", "Sort by votes"])
    assert page.url.endswith(f"#item={item_id}")

    page.go_back()
    page.fill("#search", "no such item")
    expect(page.locator("#match-count")).to_contain_text("No item")
    page.fill("#search", "")
    page.select_option("#segment", "Kyoto")
    page.select_option("#sort-order", "Lowest rating")
    ratings = reviews.filter(city="Kyoto").group_by("item_name").agg(pl.mean("stars")).sort("stars")
    expect(page.locator("#matches a")).to_have_count(len(ratings))
    expect(page.locator("#matches a").first).to_have_text(ratings["item_name"][0])


def test_every_page_fits_a_phone_in_light_and_dark(page, open_report, published_sample):
    page.set_viewport_size({"width": 340, "height": 700})
    open_report(published_sample)
    for selector in ("#example a", *(f"nav [href='#{name}']" for name in ("verdict", "items", "queue", "why", "data"))):
        page.click(selector)
        expect(page.locator(".page:focus")).to_be_visible()
        page.evaluate("document.querySelectorAll('details').forEach(details => details.open = true)")
        assert page.evaluate("document.documentElement.scrollWidth") <= 340, selector
    light_background = page.evaluate("getComputedStyle(document.body).backgroundColor")
    page.emulate_media(color_scheme="dark")
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") != light_background


def test_markup_and_special_ids_stay_text_in_links_and_hide_lines(page, open_report, data_directory):
    # The reader removes a bare tag, but decodes an escaped one.
    escaped, item_id, review_ids = html.escape(MARKUP), "<!-- a+b&c=%20#é", ['a"\\', "b]", "c"]
    reviews = build_reviews(
        review_id=review_ids,
        item_id=[item_id, item_id, "tent"],
        item_name=[escaped, escaped, "Tent"],
        title=[escaped] * 3,
        incentivized=[True] * 3,
    )
    dataset = write_dataset(data_directory, reviews, settings='[picks]\nhide = ["c"]')
    run_assets(dataset)
    open_report(dataset, f"#item={quote(item_id, safe='')}")
    assert page.text_content("#item h2") == MARKUP
    page.click("nav [href='#queue']")
    for checkbox in (0, 1):
        page.locator("#queue-entries input").nth(checkbox).check()
    page.click("#queue-selection button")
    page.click("nav [href='#items']")
    page.locator("#search").click()
    page.keyboard.press("Control+V")
    assert sorted(tomllib.loads(page.input_value("#search"))["hide"]) == review_ids
    assert page.locator("img").count() == 0 and page.title() == "Helpful reviews: shop"
    page.evaluate("location.hash = 'item=%E0missing'")
    expect(page.locator("#item h2")).to_contain_text("does not hold that item")
