"""The monthly review reports of the Google Play Console."""

from reviewrank_dagster.sources.layouts import Layout

PLAY_CONSOLE = Layout(
    "Google Play Console",
    ("Package Name", "Review Submit Date and Time", "Star Rating", "Review Text"),
    {
        # Only the link holds the id, and only for a review with text.
        "review_id": r"regexp_extract({Review Link}, '(?i)review_?id=([^&#]+)', 1)",
        "item_id": "{Package Name}",
        "date": "{Review Submit Date and Time}",
        "updated_at": "{Review Last Update Date and Time}",
        "stars": "{Star Rating}",
        "title": "{Review Title}",
        "text": "{Review Text}",
        "language": "{Reviewer Language}",
    },
)
