"""Yotpo's review export."""

from reviewrank_dagster.sources.layouts import Layout

YOTPO = Layout(
    "Yotpo",
    ("Review Content", "Review Score", "Review Creation Date"),
    {
        "review_id": "{Review ID}",
        "item_id": "{Product ID}",
        "user_id": "{Reviewer Display Name}",
        "date": "{Review Creation Date}",
        "stars": "{Review Score}",
        "title": "{Review Title}",
        "text": "{Review Content}",
        "helpful_votes": "{Thumbs Up}",
        "unhelpful_votes": "{Thumbs Down}",
        "item_name": "{Product Title}",
        "categories": "{Product Category}",
        "verified": "{Reviewer Type} ilike 'verified_buyer'",
        "incentivized": "{Incentivized Flag}",
        "approved": "{Review Status}",
    },
)
