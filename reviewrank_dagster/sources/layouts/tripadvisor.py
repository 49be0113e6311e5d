"""TripAdvisor's hotel_ID.dat files, as published by Wang, Lu and Zhai."""

from reviewrank_dagster.sources.layouts import Layout

SUBSCORES = ("value", "rooms", "location", "cleanliness", "front_desk", "service", "business_service")
URL_NAMES = r"'-r\d+-(.*)-([^-]*)\.html'"

TRIPADVISOR = Layout(
    "TripAdvisor",
    signature=("author", "content", "readers", "helpful", "overall"),
    columns={
        "item_id": "regexp_replace(file_stem, '^hotel_', '')",
        "item_name": "replace(regexp_extract({url}, " + URL_NAMES + ", 1), '_', ' ')",
        "city": "replace(regexp_extract({url}, " + URL_NAMES + ", 2), '_', ' ')",
        "item_price": r"regexp_replace({price}, '[^\d.]', '', 'g')",
        "user_id": "nullif({author}, 'lass=')",
        "date": "{date}",
        "stars": "{overall}",
        "text": "case when not contains({content}, 'showReview(') then {content} end",
        "helpful_votes": "if({helpful} = '-1', '0', {helpful})",
        "total_votes": "if({readers} = '-1', '0', {readers})",
        **{f"subscore_{name}": "{" + name + "}" for name in SUBSCORES},
    },
)
