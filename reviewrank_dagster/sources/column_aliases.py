"""Scores how well a column name fits each canonical column."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, lru_cache

from reviewrank_dagster.sources.layouts import list_layouts
from reviewrank_dagster.sources.name_parsing import normalize_column_name, parse_column_name

EXACT_SCORE = 100
# From this score, a column is mapped even if its sampled values do not fit, so that validation reports them.
STRONG_SCORE = 66
# From this score, a column is mapped if its sampled values fit. Below it, the column can only cause a refusal.
MIN_SCORE = 48
UNKNOWN_WORD_PENALTY = 25
UNKNOWN_PREFIX_PENALTY = 3


@dataclass(frozen=True)
class NameRule:
    # Score to comma-separated patterns. A name matches a pattern if it has all of the pattern's concepts.
    patterns: dict[int, str]
    # Each further concept in the name costs one point if it is listed here, and otherwise disqualifies the name.
    optional_concepts: str = ""


VOTE_CONCEPTS = "review comment count number total vote voted thumb found feedback helpful helpfulness"
TIME_CONCEPTS = "review comment feedback rating date time timestamp at"
TEXT_CONCEPTS = "review comment feedback text body message"
RULES = {
    "review_id": NameRule({90: "review id", 80: "comment id, feedback id", 70: "id"}, "item"),
    "item_id": NameRule(
        {90: "item id, location id, parent sku", 80: "sku, item code", 76: "item handle", 60: "item number"}
        | {54: "page id, handle"},
        "review item id code page parent",
    ),
    "item_name": NameRule(
        {90: "item name, item title", 75: "item", 60: "location name", 55: "item handle"}, "review item"
    ),
    # Identifies the item if neither item_id nor item_name is found.
    "item_fallback": NameRule(
        {70: "item url", 65: "company id, company code", 60: "company name, company"}, "review page"
    ),
    "user_id": NameRule(
        {90: "user id", 80: "user name, nickname, user handle", 70: "user"}, "review comment user id name title number"
    ),
    "date": NameRule(
        {
            95: "review date, posted date, posted at, published date, published at",
            92: "review time, review timestamp, review at",
            85: "created, posted time, posted timestamp, published time, published timestamp",
            78: "date",
            74: "timestamp, posted",
            68: "time",
            60: "published, at",
        },
        f"{TIME_CONCEPTS} posted published created",
    ),
    "updated_at": NameRule({64: "updated date, updated at", 60: "updated"}, TIME_CONCEPTS),
    "stars": NameRule(
        {
            94: "star rating, review rating, review star, overall rating, user rating",
            84: "star, rating, overall, review score, user score",
            70: "score, star count, star number",
            55: "item rating",
            MIN_SCORE: "review",
        },
        "review user star rating score overall",
    ),
    "verdict": NameRule({64: "recommend, voted up"}, "review item"),
    "title": NameRule(
        {95: "review title", 90: "review headline, review summary", 85: "title, headline", 70: "summary"},
        "review comment text",
    ),
    "text": NameRule(
        {
            95: "review text, review body, review comment",
            90: "feedback text, review message",
            85: "text",
            80: "review, body, comment, comment text, comment body",
            62: "feedback",
            54: "message",
        },
        f"{TEXT_CONCEPTS} user item",
    ),
    "liked": NameRule({80: "pros, positive review", 62: "liked, positive, like text"}, TEXT_CONCEPTS),
    "disliked": NameRule({80: "cons, negative review", 62: "disliked, negative, dislike text"}, TEXT_CONCEPTS),
    "helpful_votes": NameRule(
        {
            92: "helpful vote, helpful count, helpful up, helpful found, helpfulness numerator",
            88: "vote up, thumb up, positive vote, positive feedback, helpful found user",
            84: "helpfulness up, helpfulness positive, helpful positive",
            82: "helpful",
            72: "like, up count",
            60: "vote numerator, up, liked count, positive count",
            54: "helpfulness",
        },
        VOTE_CONCEPTS,
    ),
    "unhelpful_votes": NameRule(
        {
            90: "unhelpful, not helpful, helpful down, helpful negative, helpfulness down, helpfulness negative",
            86: "vote down, thumb down, negative vote, negative feedback, not vote",
            72: "dislike, down count",
            60: "down, disliked count, negative count",
        },
        VOTE_CONCEPTS,
    ),
    "total_votes": NameRule(
        {90: "total vote, total feedback count, helpfulness denominator", 62: "total helpfulness, total feedback"},
        "review count number helpfulness",
    ),
    # Votes without a direction: helpful_votes, or total_votes where another column holds the helpful ones.
    "undirected_votes": NameRule({62: "vote, voted count, helpful total", 55: "feedback count"}, VOTE_CONCEPTS),
    "funny_votes": NameRule({80: "funny"}, VOTE_CONCEPTS),
    "cool_votes": NameRule({80: "cool"}, VOTE_CONCEPTS),
    "city": NameRule({80: "city"}, "item name"),
    "categories": NameRule({80: "category", 70: "department"}, "item name"),
    "item_price": NameRule({85: "item price", 75: "price"}),
    "language": NameRule({80: "language"}, "review user code"),
    "verified": NameRule({80: "verified purchase", 64: "verified, verified user"}, "review user"),
    "incentivized": NameRule({80: "incentivized", 60: "free"}, "review item"),
    "hours_used": NameRule({80: "hour played"}, "total"),
    "user_review_count": NameRule({64: "user review count, user review number, user review total"}, "total number"),
    "user_items_owned": NameRule({64: "user item owned"}, "count"),
    # The remaining rules find the columns that exclude rows.
    "approval_flag": NameRule({80: "approved", 60: "published, visible"}, "review comment status"),
    "rejection_flag": NameRule({60: "hidden, not published, not approved"}, "review comment at date"),
    "moderation_status": NameRule({80: "review status", 60: "status"}, "comment"),
    "record_type": NameRule({60: "type"}, "review comment body"),
    "reply_flag": NameRule({60: "reply, question"}),
    "parent_reference": NameRule({80: "parent review, parent comment", 60: "parent, reply id"}, "id review comment"),
}
# These may come from a JSON object that encloses the record.
ITEM_ROLES = ("item_id", "item_name", "item_fallback", "city", "categories", "item_price")


@cache
def _parse_patterns(role: str) -> list[tuple[int, frozenset[str]]]:
    rule = RULES[role]
    return [(score, frozenset(words.split())) for score, text in rule.patterns.items() for words in text.split(",")]


@lru_cache(maxsize=2**16)
def score_name(role: str, name: str) -> float:
    """Returns 0 to EXACT_SCORE for `name` as the column `role`, a key of RULES."""
    # Beside review_title, a column named title is the item's.
    if role != "title" and normalize_column_name(name) == normalize_column_name(role):
        return EXACT_SCORE
    parsed = parse_column_name(name)
    concepts = parsed.concepts
    if parsed.parent_depth:
        if role in ITEM_ROLES:
            concepts |= {"item"} if concepts and concepts <= {"id", "name", "title", "code", "handle"} else set()
        elif role != "user_id":
            return 0
    optional_concepts = set(RULES[role].optional_concepts.split())
    scores = (
        score - len(concepts - pattern)
        for score, pattern in _parse_patterns(role)
        if pattern <= concepts <= pattern | optional_concepts
    )
    penalty = UNKNOWN_WORD_PENALTY * parsed.unknown_word_count + UNKNOWN_PREFIX_PENALTY * parsed.unknown_prefix_count
    score = max(0, max(scores, default=0) - penalty)
    if role == "review_id" and concepts == {"item", "id"}:
        return 0
    if parsed.parent_depth and score > MIN_SCORE:
        # Keeps the order among a parent's fields, but below the record's own.
        return MIN_SCORE + (score - MIN_SCORE) / (10 + 5 * parsed.parent_depth)
    return score


@cache
def _get_signature_names() -> set[str]:
    return {normalize_column_name(name) for layout in list_layouts() for name in layout.signature}


@lru_cache(maxsize=2**14)
def is_known_name(name: str) -> bool:
    parsed = parse_column_name(name)
    if normalize_column_name(name) in _get_signature_names():
        return True
    return bool(parsed.concepts) and not parsed.unknown_word_count and any(score_name(r, name) for r in RULES)


def count_known_columns(names: Iterable[str], configured_names: Iterable[str] = ()) -> int:
    """Measures how much `names` look like a header. `configured_names` are the values of `[columns]`."""
    configured = set(map(normalize_column_name, configured_names)) - {""}
    known_names = (name for name in names if is_known_name(name) or normalize_column_name(name) in configured)
    return len(set(map(normalize_column_name, known_names)))
