"""Every feature: its label, its topic, its version, and its id in each paper."""

from collections.abc import Iterable
from dataclasses import dataclass

from reviewrank_dagster.core.schemas import FEATURE_PREFIX

CUSTOM_TOPIC = "custom"


@dataclass(frozen=True)
class Feature:
    name: str
    label: str
    topic: str
    omahony: str | None = None
    ghenai: tuple[str, ...] = ()
    # Indicates how long or how widely a review was displayed. Models of vote counts exclude it.
    shows_exposure: bool = False
    categorical: bool = False
    # Changes when later reviews arrive, so a new review never has the value that training would see.
    uses_later_reviews: bool = False
    # Increment it when the definition changes: stored models that use the feature then no longer load. To keep them
    # working, add a feature with a new name instead.
    version: int = 1


def _define_vote_features(kind: str, word: str, mean_id: str, std_id: str) -> tuple[Feature, Feature]:
    return (
        Feature(
            f"author_{kind}_votes_mean", f"{word} votes on the author's earlier reviews", "reputation", None, (mean_id,)
        ),
        Feature(
            f"author_{kind}_votes_std", f"Spread of the author's earlier {kind} votes", "reputation", None, (std_id,)
        ),
    )


FEATURES = (
    Feature("stars", "Star rating", "rating", "ST1", ("B1",)),
    Feature("subscore_count", "Number of sub-ratings given", "completeness", "ST2"),
    Feature("subscore_mean", "Mean sub-rating", "rating", "ST3"),
    Feature("subscore_std", "Spread of the sub-ratings", "rating", "ST4"),
    Feature("subscore_min", "Lowest sub-rating", "rating"),
    Feature("subscore_max", "Highest sub-rating", "rating"),
    Feature("subscore_gap", "Sub-ratings against the star rating", "rating"),
    Feature("liked_disliked_parts", "Liked and disliked parts filled in", "completeness", "C4"),
    Feature("detail_count", "Personal details given", "completeness", "C5"),
    Feature("answer_count", "Form questions answered", "completeness", "C6"),
    Feature("title_length", "Length of the title", "completeness"),
    Feature("verified", "Verified purchase", "use"),
    Feature("incentivized", "Got the item for free", "use"),
    Feature("hours_used", "Hours of use", "use"),
    Feature("day", "Date written", "timing", shows_exposure=True),
    Feature("day_of_year", "Time of year", "timing", shows_exposure=True),
    Feature("language", "Language", "language", categorical=True),
    Feature("is_anonymous", "Anonymous author", "author"),
    Feature("author_review_count", "Author's reviews in the data", "author", "SL1", uses_later_reviews=True),
    Feature("all_authors_review_count_mean", "Mean reviews per author", "author", "SL2", uses_later_reviews=True),
    Feature("all_authors_review_count_std", "Spread of reviews per author", "author", "SL3", uses_later_reviews=True),
    Feature("author_stars_mean", "Author's mean rating", "rating", "ST5", uses_later_reviews=True),
    Feature("author_stars_std", "Spread of the author's ratings", "author", "ST6", uses_later_reviews=True),
    Feature("author_friends", "Author's friends", "author", None, ("U7",)),
    Feature("author_fans", "Author's fans", "author", None, ("U8",)),
    Feature("author_compliments", "Compliments to the author", "author", None, ("U9",)),
    Feature("author_profile_review_count", "Author's reviews on the site", "author", None, ("U10",)),
    Feature(
        "all_profiles_review_count_mean", "Mean reviews per profile", "author", None, ("U11",), uses_later_reviews=True
    ),
    Feature(
        "all_profiles_review_count_std",
        "Spread of reviews per profile",
        "author",
        None,
        ("U12",),
        uses_later_reviews=True,
    ),
    Feature("author_items_owned", "Items that the author owns", "author"),
    Feature("author_helpfulness_mean", "Helpfulness of the author's earlier reviews", "reputation", "R1"),
    Feature("author_helpfulness_std", "Spread of the author's earlier helpfulness", "reputation", "R2"),
    Feature("author_well_voted_share", "Author's earlier reviews with five opinions", "reputation", "R3"),
    *_define_vote_features("helpful", "Helpful", "U1", "U2"),
    *_define_vote_features("funny", "Funny", "U3", "U4"),
    *_define_vote_features("cool", "Cool", "U5", "U6"),
    Feature(
        "author_popular_share", "Author's earlier voted reviews with over five votes", "reputation", None, ("U13",)
    ),
    Feature(
        "item_review_count", "Reviews of the item", "item", "SL4", ("B4",), shows_exposure=True, uses_later_reviews=True
    ),
    Feature("all_items_review_count_mean", "Mean reviews per item", "item", "SL5", uses_later_reviews=True),
    Feature("all_items_review_count_std", "Spread of reviews per item", "item", "SL6", uses_later_reviews=True),
    Feature("item_stars_mean", "Item's mean rating", "item", "ST7", ("B5",), uses_later_reviews=True),
    Feature("item_stars_std", "Spread of the item's ratings", "item", "ST8", ("B6",), uses_later_reviews=True),
    Feature("item_low_stars_share", "Item's share of one and two stars", "item", uses_later_reviews=True),
    Feature("item_top_stars_share", "Item's share of five stars", "item", uses_later_reviews=True),
    Feature("item_attributes", "Attributes on the item's listing", "item", None, ("B2",)),
    Feature(
        "item_checkins_per_day",
        "Item's check-ins per day",
        "item",
        None,
        ("B3",),
        shows_exposure=True,
        uses_later_reviews=True,
    ),
    Feature("item_price", "Item's price", "item"),
    Feature("item_word_count_mean", "Usual length of the item's reviews", "item", uses_later_reviews=True),
    Feature("item_anonymous_share", "Item's share of anonymous reviews", "item", uses_later_reviews=True),
    Feature("city", "City", "item", categorical=True),
    Feature("category", "Category", "item", categorical=True),
    Feature("stars_gap", "Rating against the item's mean", "agreement", uses_later_reviews=True),
    Feature("stars_gap_in_spreads", "How unusual the rating is for the item", "agreement", uses_later_reviews=True),
    Feature("same_stars_share", "Item's reviews with the same rating", "agreement", uses_later_reviews=True),
    Feature("recent_stars_gap", "Rating against reviews from the same time", "agreement", uses_later_reviews=True),
    Feature("same_language_share", "Item's reviews in the same language", "language", uses_later_reviews=True),
    Feature("relative_length", "Length against the item's other reviews", "length", uses_later_reviews=True),
    Feature("relative_hours_used", "Hours of use against other reviewers", "use", uses_later_reviews=True),
    Feature("earlier_reviews", "Reviews of the item before this one", "timing", shows_exposure=True),
    Feature(
        "later_reviews", "Reviews of the item since this one", "timing", shows_exposure=True, uses_later_reviews=True
    ),
    Feature(
        "timeline_position", "Place in the item's timeline", "timing", shows_exposure=True, uses_later_reviews=True
    ),
    Feature("days_since_previous", "Days since the review before", "timing", shows_exposure=True),
    Feature("days_to_next", "Days until the next review", "timing", shows_exposure=True, uses_later_reviews=True),
    Feature(
        "days_to_fifth_next", "Days until five more reviews", "timing", shows_exposure=True, uses_later_reviews=True
    ),
    Feature("word_count", "Number of words", "length", "C1", ("ST4",)),
    Feature("character_count", "Number of characters", "length"),
    Feature("sentence_count", "Number of sentences", "length", None, ("ST6",)),
    Feature("distinct_word_count", "Number of different words", "length"),
    Feature("complex_word_count", "Number of long words", "length", None, ("ST5",)),
    Feature("letters_to_other_ratio", "Letters against other characters", "style", "C2"),
    Feature("upper_to_lower_ratio", "Capitals against small letters", "style", "C3"),
    Feature("cased_share", "Share of capital and small letters", "style", None, ("ST1",)),
    Feature("uppercase_share", "Share of capitals", "style", None, ("ST2",)),
    Feature("letter_share", "Share of letters in any script", "style"),
    Feature("symbol_share", "Share of punctuation and symbols", "style"),
    Feature("line_count", "Number of lines", "style"),
    Feature("paragraph_count", "Number of paragraphs", "style"),
    Feature("starts_with_capital", "Starts with a capital", "style"),
    Feature("ends_with_stop", "Ends with a full sentence", "style"),
    Feature("breaks_and_urls_per_character", "Line breaks and links", "style", None, ("ST3",)),
    Feature("digits_per_word", "Use of numbers", "style"),
    Feature("exclamations_per_word", "Exclamation marks", "style"),
    Feature("questions_per_word", "Question marks", "style"),
    Feature("commas_per_word", "Commas", "style"),
    Feature("we_per_word", 'Use of "we"', "wording"),
    Feature("i_per_word", 'Use of "I"', "wording"),
    Feature("you_per_word", 'Use of "you"', "wording"),
    Feature("negations_per_word", "Negations", "wording"),
    Feature("syllables_per_word", "Syllables per word", "readability", None, ("ST7",)),
    Feature("words_per_sentence", "Words per sentence", "readability", None, ("ST8",)),
    Feature("flesch_reading_ease", "Flesch reading ease", "readability", None, ("R1",)),
    Feature("flesch_kincaid_grade", "Flesch-Kincaid grade", "readability", None, ("R2",)),
    Feature("gunning_fog", "Fog index", "readability", None, ("R3",)),
    Feature("smog_index", "SMOG index", "readability", None, ("R4",)),
    Feature("automated_readability_index", "Automated readability index", "readability", None, ("R5",)),
    Feature("item_stars_mean_to_date", "Item's mean rating so far", "item"),
    Feature("item_stars_std_to_date", "Spread of the item's ratings so far", "item"),
    Feature("item_word_count_to_date", "Usual length of the item's reviews so far", "item"),
    Feature("item_anonymous_share_to_date", "Item's share of anonymous reviews so far", "item"),
    Feature("stars_gap_to_date", "Rating against the item's mean so far", "agreement"),
    Feature("recent_stars_gap_to_date", "Rating against the item's last ten reviews", "agreement"),
    Feature("same_stars_share_to_date", "Item's reviews so far with the same rating", "agreement"),
    Feature("same_language_share_to_date", "Item's reviews so far in the same language", "language"),
    Feature("relative_length_to_date", "Length against the item's reviews so far", "length"),
    Feature("recent_relative_length", "Length against the item's last ten reviews", "length"),
    Feature("relative_hours_used_to_date", "Hours of use against the item's reviewers so far", "use"),
    Feature("days_since_first", "Days since the item's first review", "timing", shows_exposure=True),
    Feature("days_since_tenth_previous", "Days since the tenth review before", "timing", shows_exposure=True),
    Feature("author_review_count_to_date", "Author's reviews so far", "author"),
    Feature("author_stars_mean_to_date", "Author's mean rating so far", "author"),
    Feature("author_stars_std_to_date", "Spread of the author's ratings so far", "author"),
    Feature("author_days_since_previous", "Days since the author's previous review", "author"),
)
# Each model computes these from its own weights, so they are not columns of `features`. Only stored models
# use `word_score`. Their versions cover the packed ids that they read.
TERM_SCORE = Feature("term_score", "Choice of words", "wording")
SENTIMENT_SCORE = Feature("sentiment_score", "Tone of the text", "wording")
WORD_SCORE = Feature("word_score", "Choice of words", "wording")

BY_NAME = {feature.name: feature for feature in (*FEATURES, TERM_SCORE, SENTIMENT_SCORE, WORD_SCORE)}
FEATURE_NAMES = [feature.name for feature in FEATURES]
TRAINABLE_FEATURES = [feature.name for feature in FEATURES if not feature.uses_later_reviews]
REPUTATION = [feature.name for feature in FEATURES if feature.topic == "reputation"]


def get_feature(name: str) -> Feature:
    """A built-in feature, or one of the input columns that the `features` setting names."""
    if name.startswith(FEATURE_PREFIX):
        return Feature(name, name.removeprefix(FEATURE_PREFIX), CUSTOM_TOPIC)
    return BY_NAME[name]


def select_custom_columns(columns: Iterable[str]) -> list[str]:
    return sorted(name for name in columns if name.startswith(FEATURE_PREFIX))
