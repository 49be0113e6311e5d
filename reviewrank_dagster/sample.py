"""The built-in sample: generated reviews of fictional hotels and restaurants, with generated votes."""

import math
import random
from datetime import UTC, datetime, timedelta

import polars as pl

from reviewrank_dagster.core.settings.section import SETTINGS_FILE
from reviewrank_dagster.storage.data_directory import Dataset

SAMPLE_NAME = "synthetic-sample"
CITIES = ("Lisbon", "Montréal", "Kyoto")
ITEM_NAMES = (
    "Heron",
    "Quince",
    "Lantern",
    "Juniper",
    "Tern",
    "Bellflower",
    "Copper Kettle",
    "Old Mill",
    "Marigold",
    "Anchor",
)
# By category: the suffix of an item's name, then details of praise and of complaint.
DETAILS = {
    "Hotels": (
        "Inn",
        (
            "Room {n} faces the courtyard and stayed quiet until morning.",
            "The tram stop is {m} minutes away on foot, with no stairs on the way.",
            "Breakfast runs until eleven and the bread is baked downstairs.",
            "They stored our bags for {m} hours after check-out at no charge.",
            "The shower has strong pressure, and the mattress is firm without being hard.",
            "Ask for an upper floor, where the rooms have a desk and a small balcony.",
            "The wifi managed a video call every day of our stay.",
        ),
        (
            "Room {n} is above the bar, which closes at two.",
            "Parking costs {n} a night, and that is not mentioned when you book.",
            "The lift was out of order for {m} days of our stay.",
            "Hot water ran out before eight on both mornings.",
            "The windows facing the street do not shut properly, so bring earplugs.",
            "Check-in took {n} minutes with one person on the desk.",
            "The air conditioning rattles and has only one setting.",
        ),
    ),
    "Restaurants": (
        "Kitchen",
        (
            "The set lunch is {n} for three courses and changes every week.",
            "Our server knew exactly which dishes contain nuts.",
            "The grilled mackerel comes with pickled fennel and is enough for two.",
            "Come before seven, or book about {m} days ahead for a weekend.",
            "There are {m} vegetarian mains, and none is an afterthought.",
            "The back room is quiet enough to talk, and has space for a pushchair.",
            "Half portions are available if you ask.",
        ),
        (
            "We waited {n} minutes for the mains, and they came lukewarm.",
            "Bread and water appeared on the bill although we had not ordered them.",
            "The tables are so close that you hear {m} conversations at once.",
            "By eight they had run out of both specials.",
            "The soup was far too salty, and nobody asked why we left it.",
            "They take cash only, and the nearest machine is {m} streets away.",
            "The terrace is beside the bins, so sit inside.",
        ),
    ),
}
PRAISE = ("We had a lovely time.", "Really good, would come back.", "Loved it!", "A very pleasant surprise.")
COMPLAINT = ("Not what we had hoped for.", "Awful, never again!", "It was only so-so.", "I expected much better.")
OCCASIONS = ("with my sister", "for work", "with two children", "on my own", "for a birthday", "with friends")
TITLES = {
    True: ("Would return", "A good find", "Worth the trip"),
    False: ("Disappointing", "Mixed feelings", "Look elsewhere"),
}


def _generate_review(rng: random.Random, category: str, quality: float, diligence: float) -> dict:
    stars = min(5, max(1, round(rng.gauss(quality, 1.0))))
    _, praise_details, complaint_details = DETAILS[category]
    detail_count = min(7, max(0, round(rng.gauss(1 + 4 * diligence, 1.2))))
    praise_count = sum(rng.random() < (stars - 0.6) / 4.6 for _ in range(detail_count))
    details = [*rng.sample(praise_details, praise_count), *rng.sample(complaint_details, detail_count - praise_count)]
    date = datetime(2021, 1, 1, tzinfo=UTC) + timedelta(hours=rng.randrange(4 * 365 * 24))
    opening = f"Came {rng.choice(OCCASIONS)} in {date:%B %Y}."
    sentences = [opening, *(text.format(n=rng.randint(18, 48), m=rng.randint(2, 6)) for text in details)]
    total_votes = int(rng.expovariate(1 / 7)) if rng.random() < 0.8 else 0
    helpful_probability = 1 / (
        1 + math.exp(-(0.4 * detail_count + 0.3 * (stars - 3) + diligence - 1 + rng.gauss(0, 0.5)))
    )
    return {
        "date": date,
        "stars": stars,
        "title": rng.choice(TITLES[stars >= 4]),
        "text": " ".join([*sentences, rng.choice(PRAISE if stars >= 4 else COMPLAINT)]),
        "helpful_votes": sum(rng.random() < helpful_probability for _ in range(total_votes)),
        "total_votes": total_votes,
    }


def generate(review_count: int = 6000, seed: int = 0) -> pl.DataFrame:
    rng = random.Random(seed)
    items = [
        (city, category, name, rng.uniform(3, 4.5)) for city in CITIES for category in DETAILS for name in ITEM_NAMES
    ]
    author_diligence = [rng.random() for _ in range(review_count // 4 + 1)]
    rows = []
    for review_index in range(review_count):
        item_index, author_index = rng.randrange(len(items)), rng.randrange(len(author_diligence))
        city, category, name, quality = items[item_index]
        rows.append(
            {
                "review_id": f"r{review_index}",
                "item_id": f"place-{item_index}",
                "user_id": f"author-{author_index}",
                **_generate_review(rng, category, quality, author_diligence[author_index]),
                "item_name": f"{name} {DETAILS[category][0]}, {city} (synthetic)",
                "city": city,
                "categories": category,
            }
        )
    return pl.DataFrame(rows)


def add_reaction_votes(reviews: pl.DataFrame, seed: int = 0) -> pl.DataFrame:
    """Adds `funny_votes` and `cool_votes`, which Ghenai's experiments need, and changes no other column.

    Funny votes go mostly to critical reviews with an exclamation mark, and cool votes to long five-star reviews.
    """
    rng = random.Random(seed)

    def draw_votes(is_typical: bool, total_votes: int) -> int:
        probability = 0.6 if is_typical else 0.02
        return rng.randint(total_votes // 2, total_votes + 4) if total_votes and rng.random() < probability else 0

    rows = reviews.select("stars", "text", "total_votes").rows()
    return reviews.with_columns(
        funny_votes=pl.Series([draw_votes(stars < 4 and "!" in text, total) for stars, text, total in rows]),
        cool_votes=pl.Series([draw_votes(stars == 5 and len(text) > 250, total) for stars, text, total in rows]),
    )


def install(dataset: Dataset) -> None:
    dataset.data_directory.prepare()
    with dataset.data_directory.create_temp_directory() as temp_directory:
        (temp_path := temp_directory / dataset.name).mkdir()
        add_reaction_votes(generate()).write_csv(temp_path / "synthetic_reviews.csv")
        (temp_path / SETTINGS_FILE).write_text("synthetic = true\n", encoding="utf-8")
        temp_path.rename(dataset.raw)
