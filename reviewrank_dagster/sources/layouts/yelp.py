"""The Yelp Open Dataset from 2013 to 2022, and its CSV copies on Kaggle."""

import re
from collections import defaultdict
from collections.abc import Sequence

from reviewrank_dagster.sources.layouts import Layout

# The categories whose names hold a comma, which since 2018 also separates categories.
WITH_COMMAS = "Beer, Wine & Spirits|Books, Mags, Music & Video|Used, Vintage & Consignment|Wills, Trusts, & Probates"
CATEGORIES = (
    "if(regexp_matches({categories}, '^\\[|;'), {categories}, "
    "array_to_string(regexp_extract_all({categories}, '" + WITH_COMMAS + "|[^, ][^,]*'), ';'))"
)


def _sum_matches(column: str, pattern: str) -> str:
    return f"coalesce(list_sum(regexp_extract_all({column}, '{pattern}', 1)::bigint[]), 0)"


def _sum_object_values(column: str) -> str:
    return _sum_matches(column, r"""["'']:\s*(\d{1,9})\b""")


def _map_compliments(names: Sequence[str]) -> dict[str, str]:
    if "compliments" in names:
        return {"compliments": _sum_object_values("{compliments}")}
    kinds = [f"try_cast({{{name}}} as bigint)" for name in names if re.match(r"compliments?[._ ]", name, re.IGNORECASE)]
    return {"compliments": f"list_sum([{', '.join(kinds)}])"} if kinds else {}


def _map_attributes(names: Sequence[str]) -> dict[str, str]:
    """An object, or in 2017 a list. A CSV copy holds it as Python prints it."""
    as_json = "coalesce(try_cast({attributes} as json), to_json(try_cast({attributes} as map(varchar, varchar))))"
    count = f"coalesce(greatest(len(json_keys({as_json})), json_array_length({as_json})), 0)"
    return {"attributes": count} if "attributes" in names else {}


def _map_attribute_columns(names: Sequence[str]) -> dict[str, str]:
    """Kaggle has a column an attribute, and several for a nested one: BusinessParking_garage."""
    parts = defaultdict(list)
    for name in names:
        if name != "business_id":
            parts[name.split("_")[0]].append(f"nullif({{{name}}}, 'Na')")
    return {
        "attributes": f"list_count([{', '.join('coalesce(' + ', '.join(cells) + ')' for cells in parts.values())}])"
    }


def _create_review_layout(votes: str) -> Layout:
    columns = {
        "review_id": "{review_id}",
        "item_id": "{business_id}",
        "user_id": "{user_id}",
        "date": "{date}",
        "stars": "{stars}",
        "text": "{text}",
        "helpful_votes": "{" + votes + "useful}",
        "funny_votes": "{" + votes + "funny}",
        "cool_votes": "{" + votes + "cool}",
    }
    return Layout("Yelp reviews", ("business_id", "user_id", "stars", "date", "text", f"{votes}useful"), columns)


def _create_checkin_layout(column: str, count: str) -> Layout:
    return Layout("Yelp check-ins", ("business_id", column), {"item_id": "{business_id}", "checkins": count}, "items")


REVIEWS = _create_review_layout("")
REVIEWS_UNTIL_2016 = _create_review_layout("votes.")
TIPS = Layout("Yelp tips", ("business_id", "user_id", "text", "compliment_count"), {}, "nothing")
TIPS_UNTIL_2018 = Layout("Yelp tips", ("business_id", "user_id", "text", "date", "likes"), {}, "nothing")
# A profile's useful, funny and cool totals contain the votes being predicted, and are never read.
USERS = Layout(
    "Yelp users",
    ("user_id", "review_count", "average_stars"),
    {
        "user_id": "{user_id}",
        "friends": """if(
            {friends} in ('', '[]', 'None', '["None"]', '[''None'']'), 0,
            strlen({friends}) - strlen(replace({friends}, ',', '')) + 1)""",
        "fans": "{fans}",
        "review_count": "{review_count}",
    },
    "users",
    _map_compliments,
)
BUSINESSES = Layout(
    "Yelp businesses",
    ("business_id", "name", "city"),
    {
        "item_id": "{business_id}",
        "item_name": r"""regexp_replace({name}, '^"(.*)"$', '\1')""",
        "city": "{city}",
        "categories": CATEGORIES,
    },
    "items",
    _map_attributes,
)
ATTRIBUTES = Layout(
    "Yelp attributes",
    ("business_id", "BusinessAcceptsCreditCards"),
    {"item_id": "{business_id}"},
    "items",
    _map_attribute_columns,
)
CHECKINS_UNTIL_2016 = _create_checkin_layout("checkin_info", _sum_object_values("{checkin_info}"))
CHECKINS_UNTIL_2018 = _create_checkin_layout(
    "time",
    "if(starts_with({time}, '['), "
    + _sum_matches("{time}", r":(\d{1,9})\b")
    + ", "
    + _sum_object_values("{time}")
    + ")",
)
CHECKINS_BY_HOUR = _create_checkin_layout("checkins", "{checkins}")
CHECKINS = _create_checkin_layout("date", "len(string_split(nullif({date}, ''), ','))")
