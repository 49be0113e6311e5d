"""Responses of Bazaarvoice's Conversations API."""

import re
from collections.abc import Sequence

from reviewrank_dagster.sources.layouts import Layout


def _rescale_rating(value: str, max_rating: str) -> str:
    number, scale = f"try_cast({{{value}}} as double)", f"try_cast({{{max_rating}}} as double)"
    return f"if({scale} != 5 and {number} > 0, greatest(1, 5 * {number} / {scale})::varchar, {{{value}}})"


def _map_form_columns(names: Sequence[str]) -> dict[str, str]:
    """Each shop chooses its own secondary ratings and questions about the author."""
    columns = {}
    for name in names:
        if match := re.fullmatch(r"SecondaryRatings\.(\w+)\.Value", name):
            columns[f"subscore_{match[1].lower()}"] = _rescale_rating(name, f"{name}Range")
        elif match := re.fullmatch(r"ContextDataValues\.(\w+)\.Value", name):
            columns[f"detail_{match[1].lower()}"] = "{" + name + "}"
    return columns


REVIEWS = Layout(
    "Bazaarvoice",
    ("Id", "ProductId", "ReviewText", "SubmissionTime"),
    {
        "review_id": "{Id}",
        "item_id": "{ProductId}",
        "user_id": "{AuthorId}",
        "date": "{SubmissionTime}",
        "stars": _rescale_rating("Rating", "RatingRange"),
        "title": "{Title}",
        "text": "{ReviewText}",
        "helpful_votes": "{TotalPositiveFeedbackCount}",
        "total_votes": "{TotalFeedbackCount}",
        "liked": "{Pros}",
        "disliked": "{Cons}",
        "language": "split_part({ContentLocale}, '_', 1)",
        "verified": "contains({Badges}, 'verifiedPurchaser')",
        "incentivized": "contains({Badges}, 'incentivizedReview')",
        "approved": "upper({ModerationStatus}) = 'APPROVED'",
    },
    more_columns=_map_form_columns,
)
PRODUCTS = Layout(
    "Bazaarvoice products",
    ("Id", "Name", "ProductPageUrl"),
    {"item_id": "{Id}", "item_name": "{Name}", "categories": "{CategoryId}"},
    "items",
)
