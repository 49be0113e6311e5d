"""Trustpilot reviews, as scrapers save them and as Trustpilot Business exports them."""

from reviewrank_dagster.sources.layouts import Layout

TRUSTPILOT = Layout(
    "Trustpilot",
    ("Review Text", "Review Time", "Consumer ID"),
    {
        "review_id": "{Review ID}",
        "item_id": "{Company Domain}",
        "item_name": "{Name}",
        "user_id": "{Consumer ID}",
        "date": "{Review Time}",
        "stars": "{Rating}",
        "title": "{Review Title}",
        "text": "{Review Text}",
        "helpful_votes": "{Likes}",
        "language": "{Language}",
        "verified": "{Is Verified}",
        "user_review_count": "{Consumer Review Count}",
        "approved": "not try_cast({Is Pending} as boolean)",
    },
)
BUSINESS_EXPORT = Layout(
    "Trustpilot Business",
    ("Review Id", "Review Created (UTC)", "Review Stars", "Review Content"),
    {
        "review_id": "{Review Id}",
        "item_id": "coalesce({Location Id}, {Domain Url}, {Business Unit Id}, path_item_id)",
        "item_name": "coalesce({Location Name}, {Webshop Name})",
        "user_id": "coalesce({Review Consumer User Id}, {Review Username}, {Consumer Name})",
        "date": "{Review Created}",
        "stars": "{Review Stars}",
        "title": "{Review Title}",
        "text": "{Review Content}",
        "language": "{Review Language}",
    },
)
