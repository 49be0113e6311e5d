"""Amazon's reviews as published by McAuley's group (2014, 2018, 2023) and by Amazon."""

from reviewrank_dagster.sources.layouts import Layout

# reviews_Patio_Lawn_and_Garden_5 is Patio Lawn and Garden.
CATEGORY_IN_NAME = "replace(regexp_replace(file_stem, '^reviews(_|$)|_\\d+$', '', 'g'), '_', ' ')"
PAIR = r"""string_split(regexp_replace({helpful}, '[\[\]"]', '', 'g'), ',')"""
PRICE = r"regexp_extract({price}, '^(?:from )?\$?([\d,]+(?:\.\d+)?)', 1)"


def _strip_embeds(column: str) -> str:
    """[[VIDEOID:...]] goes, and [[ASIN:B000 a kettle]] leaves its words."""
    pattern = r"\[\[(?:VIDEOID|ASIN):\w+ ?([^\]]*)\]\]"
    return rf"if(contains({column}, '[['), regexp_replace({column}, '{pattern}', '\1', 'g'), {column})"


UNTIL_2018 = {
    "item_id": "{asin}",
    "user_id": "{reviewerID}",
    "date": r"coalesce({unixReviewTime}, regexp_replace({reviewTime}, '^(\d+) (\d+), (\d+)$', '\3-\1-\2'))",
    "stars": "{overall}",
    "title": "{summary}",
    "text": _strip_embeds("{reviewText}"),
    "categories": CATEGORY_IN_NAME,
}
AMAZON_2014 = Layout(
    "Amazon 2014",
    ("reviewerID", "asin", "overall", "reviewText", "helpful"),
    {
        **UNTIL_2018,
        "helpful_votes": PAIR + "[1]",
        "total_votes": PAIR + "[2]",
    },
)
AMAZON_2018 = Layout(
    "Amazon 2018",
    ("reviewerID", "asin", "overall", "reviewText", "verified"),
    {**UNTIL_2018, "helpful_votes": "coalesce({vote}, '0')", "verified": "{verified}"},
)
AMAZON_2023 = Layout(
    "Amazon 2023",
    ("parent_asin", "user_id", "rating", "text", "timestamp"),
    {
        "item_id": "{parent_asin}",
        "user_id": "{user_id}",
        "date": "{timestamp}",
        "stars": "{rating}",
        "title": "{title}",
        "text": _strip_embeds("{text}"),
        "helpful_votes": "coalesce({helpful_vote}, {helpful_votes})",
        "verified": "{verified_purchase}",
        "categories": CATEGORY_IN_NAME,
    },
)
META_2018 = Layout(
    "Amazon 2018 products",
    ("asin", "title", "category"),
    {"item_id": "{asin}", "item_name": "{title}", "categories": "{category}", "item_price": PRICE},
    "items",
)
META_2023 = Layout(
    "Amazon 2023 products",
    ("parent_asin", "title", "main_category"),
    {"item_id": "{parent_asin}", "item_name": "{title}", "categories": "{categories}", "item_price": PRICE},
    "items",
)
AMAZON_US = Layout(
    "Amazon US",
    ("customer_id", "product_parent", "star_rating", "review_body"),
    {
        "review_id": "{review_id}",
        "item_id": "{product_parent}",
        "user_id": "{customer_id}",
        "date": "{review_date}",
        "stars": "{star_rating}",
        "title": "{review_headline}",
        "text": _strip_embeds("{review_body}"),
        "helpful_votes": "{helpful_votes}",
        "total_votes": "{total_votes}",
        "item_name": "{product_title}",
        "categories": "{product_category}",
        "verified": "{verified_purchase}",
        "incentivized": "{vine}",
    },
    quoted=False,
)
