"""Steam's appreviews API, the downloaders that save it, and its CSV copies."""

from reviewrank_dagster.sources.layouts import Layout

# review_440, app440 or 440_reviews. The path's item has lost a short number that looks like a page's.
APP_ID = r"'^(?:[a-z_]*reviews?|app)?[_-]?(\d{2,})(?:[_-]reviews)?$'"
APP_IN_PATH = (
    f"if(regexp_full_match(path_item_id, '[a-z_]*reviews') and regexp_matches(file_stem, {APP_ID}), "
    f"regexp_extract(file_stem, {APP_ID}, 1), regexp_replace(path_item_id, {APP_ID}, '\\1'))"
)
TAGS = r"(?i)\[/?(h[1-6]|b|u|i|strike|spoiler|noparse|hr|url|o?list|\*|quote|code|table|tr|th|td)(=[^\]]*)?\]"

# weighted_vote_score and comment_count follow from the votes, and are never read.
COLUMNS = {
    "item_id": "coalesce({app_id}, {appid}, " + APP_IN_PATH + ")",
    "item_name": "{app_name}",
    "user_id": "{author.steamid}",
    "date": "{timestamp_created}",
    "text": "if(contains({review}, '['), regexp_replace({review}, '" + TAGS + "', '', 'g'), {review})",
    "funny_votes": "{votes_funny}",
    "language": "{language}",
    "verified": "{steam_purchase}",
    "incentivized": "{received_for_free}",
    "hours_used": """coalesce(
        try_cast({author.playtime_at_review} as double), try_cast({author.playtime_forever} as double)) / 60""",
    "user_review_count": "{author.num_reviews}",
    "user_items_owned": "{author.num_games_owned}",
}
STEAM = Layout(
    "Steam",
    ("recommendationid", "review", "voted_up"),
    {"review_id": "{recommendationid}", "verdict": "{voted_up}", "helpful_votes": "{votes_up}", **COLUMNS},
)
STEAM_KAGGLE = Layout(
    "Steam",
    ("review", "recommended", "votes_helpful", "author.steamid"),
    {"review_id": "{review_id}", "verdict": "{recommended}", "helpful_votes": "{votes_helpful}", **COLUMNS},
)
