"""Matches the columns of an undeclared table to canonical columns, by name and by sampled values."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache

from reviewrank_dagster.sources.column_aliases import EXACT_SCORE, MIN_SCORE, STRONG_SCORE, score_name
from reviewrank_dagster.sources.name_parsing import parse_column_name
from reviewrank_dagster.sources.value_profiles import (
    NUMERIC_DATE,
    TEXT_DATE,
    URL,
    VOTE_PHRASE,
    VOTE_WORD,
    TableProfile,
    ValueProfile,
)

VOTE_ROLES = ("helpful_votes", "unhelpful_votes", "total_votes", "funny_votes", "cool_votes")
ITEM_ATTRIBUTE_ROLES = ("item_name", "city", "categories", "item_price")
OTHER_ROLES = (
    *("city", "categories", "item_price", "language", "verified", "incentivized"),
    *("hours_used", "user_review_count", "user_items_owned"),
)
VALUE_CHECKS: dict[str, Callable[[ValueProfile], bool]] = {
    **dict.fromkeys((*VOTE_ROLES, "undirected_votes", "user_review_count", "user_items_owned"), lambda p: p.is_count),
    **dict.fromkeys(("text", "title", "liked", "disliked"), lambda profile: profile.is_text),
    **dict.fromkeys(("verdict", "verified", "incentivized"), lambda profile: profile.is_boolean),
    **dict.fromkeys(("date", "updated_at"), lambda profile: profile.is_date),
    **dict.fromkeys(("item_price", "hours_used"), lambda profile: profile.is_number),
    "stars": lambda profile: profile.is_rating,
}
# A tie between two columns for one of these is refused. For other roles the first column wins.
KEY_ROLES = ("text", "item_id", "date", "stars", "helpful_votes")
# Some exports have both stars and rating, or several dates, and fill only one.
EMPTY_COLUMN_PENALTY = {"stars": 35, "date": 35}


@dataclass(frozen=True)
class Candidate:
    name: str
    # Compared in order: the values do not contradict the name, the name's score, the sample has values.
    rank: tuple[bool, float, bool]


@lru_cache(maxsize=2**12)
def score_names(role: str, names: tuple[str, ...]) -> dict[str, float]:
    """Cached, so that files with the same header are scored once."""
    return {name: score for name in names if (score := score_name(role, name)) >= MIN_SCORE}


def has_only_concepts(name: str, *concepts: str) -> bool:
    parsed = parse_column_name(name)
    return bool(parsed.concepts) and parsed.concepts <= set(concepts) and not parsed.unknown_word_count


class ColumnMatcher:
    """Assigns each input column to at most one role. `configured` maps a role to a name, or to "" to disable it."""

    def __init__(self, names: tuple[str, ...], profiles: TableProfile, configured: Mapping[str, str]) -> None:
        self.names, self.profiles = names, profiles
        self.matches = {role: name for role, name in configured.items() if name}
        self.configured_roles = set(configured)
        # Role to the columns that fit it equally well.
        self.ties: dict[str, list[str]] = {}
        # Roles whose column was matched by name although its values do not fit.
        self.contradicted_roles: set[str] = set()
        self._reserved_names: set[str] = set()

    def reserve_names(self, names: Iterable[str]) -> None:
        self._reserved_names.update(names)

    def is_unused(self, name: str) -> bool:
        return name not in self._reserved_names and name not in self.matches.values()

    def is_open(self, role: str) -> bool:
        return role not in self.matches and role not in self.configured_roles

    def list_unused_names(self) -> list[str]:
        return [name for name in self.names if self.is_unused(name)]

    def _rank_column(self, role: str, name: str, score: float) -> Candidate | None:
        parsed, is_exact = parse_column_name(name), score == EXACT_SCORE
        is_strong = score >= STRONG_SCORE and not parsed.unknown_word_count
        is_only_candidate = len(score_names(role, self.names)) == 1
        if (role not in VALUE_CHECKS and is_strong) or (is_exact and is_only_candidate and role != "date"):
            return Candidate(name, (True, score, True))
        profile = self.profiles[name]
        if not profile.values:
            is_usable = not parsed.unknown_word_count and (is_strong or role not in ("text", "stars"))
            return Candidate(name, (True, score - EMPTY_COLUMN_PENALTY.get(role, 0), False)) if is_usable else None
        is_confirmed = VALUE_CHECKS.get(role, lambda _: True)(profile)
        if role == "text" and not is_strong:
            # A description that repeats with the item is the item's.
            is_confirmed = profile.is_prose or (is_confirmed and not parsed.unknown_word_count)
            is_confirmed = is_confirmed and not (profile.is_grouped and "message" in parsed.concepts)
        elif role == "date" and parsed.unknown_word_count:
            is_confirmed = profile.matches(TEXT_DATE)
        elif role == "stars" and not is_strong:
            is_confirmed = is_confirmed and not profile.is_boolean and all(n % 0.5 == 0 for n in profile.numbers)
        elif role in ("item_id", "item_name") and parsed.parent_depth:
            # An API response names and links itself: {"name": "review", "id": "https://..."}.
            is_confirmed = not profile.matches(URL, re.compile(r"(.*\W)?reviews?(\W.*)?"))
        elif role in ("item_id", "item_name") and parsed.unknown_word_count:
            is_confirmed = profile.is_repeating and parsed.concepts != {"item"}
        elif role == "user_id" and parsed.unknown_word_count:
            is_confirmed = parsed.concepts != {"user"}
        elif role not in KEY_ROLES and parsed.unknown_word_count:
            is_confirmed = is_confirmed and role in VALUE_CHECKS
        # A catalogue's `reviews` is a count and a boolean `like` is a verdict, so those are never forced.
        can_force = is_exact or (is_strong and role not in ("text", "liked", "disliked") and not profile.is_boolean)
        return Candidate(name, (is_confirmed, score, True)) if is_confirmed or can_force else None

    def list_candidates(self, role: str) -> list[Candidate]:
        """Returns the unused columns that can fill `role`, best first."""
        scores = score_names(role, self.names).items()
        candidates = (self._rank_column(role, name, score) for name, score in scores if self.is_unused(name))
        return sorted(filter(None, candidates), key=lambda candidate: candidate.rank, reverse=True)

    def _break_tie(self, role: str, names: list[str]) -> list[str]:
        profiles = [self.profiles[name] for name in names]
        if role == "date":
            # One instant in two notations: the numeric one has no day-month ambiguity.
            numeric_names = [name for name in names if self.profiles[name].matches(NUMERIC_DATE)]
            if len(numeric_names) == 1:
                return numeric_names
            if len({tuple(cell[:10] for cell in profile.cells) for profile in profiles}) == 1:
                return names[:1]
        if role == "text":
            # A short `review` beside a long `comment` is the title.
            *others, longest = sorted(profiles, key=lambda profile: profile.mean_length)
            if all(self._is_title_of(other, longest) for other in others):
                return [names[profiles.index(longest)]]
        return names[:1] if all(profile.cells == profiles[0].cells for profile in profiles) else names

    @staticmethod
    def _is_title_of(title: ValueProfile, text: ValueProfile) -> bool:
        is_filled = len(text.values) >= max(3, 0.8 * len(title.values))
        return is_filled and 0 < title.mean_length < min(25, text.mean_length / 2)

    def match_role(self, role: str, target: str | None = None) -> None:
        """Assigns the best candidate for `role` to the canonical column `target`, which defaults to `role`."""
        target = target or role
        if not self.is_open(target) or not (candidates := self.list_candidates(role)):
            return
        names = [candidate.name for candidate in candidates if candidate.rank == candidates[0].rank]
        if len(names) > 1 and role == "user_id":
            # Beside reviewer, author is the book's.
            names.sort(key=lambda name: -len(self.profiles[name].distinct_values))
        if len(names) > 1 and role in KEY_ROLES and len(names := self._break_tie(role, names)) > 1:
            self.ties[target] = names
        self.matches[target] = names[0]
        if not candidates[0].rank[0]:
            self.contradicted_roles.add(target)

    def find_generic_names(self, *concepts: str) -> list[str]:
        """Returns the record's unused columns whose whole name is one of `concepts`, such as id or title."""
        names = (name for name in self.list_unused_names() if not parse_column_name(name).parent_depth)
        return [name for name in names if any(has_only_concepts(name, concept) for concept in concepts)]

    def _match_text(self) -> None:
        # Beside the review's own text, an object named comment is the shop's reply.
        comment_names = {name for name in self.names if re.match(r"(?i)comments?[./]", name)}
        if any(
            score >= STRONG_SCORE
            for name, score in score_names("text", self.names).items()
            if name not in comment_names
        ):
            self.reserve_names(comment_names)
        self.match_role("text")
        for role in ("liked", "disliked"):
            self.match_role(role)
        name = self.matches.get("text")
        if name and "text" not in self.configured_roles and has_only_concepts(name, "review"):
            for summary in self.find_generic_names("summary"):
                if self.is_open("title") and self._is_title_of(self.profiles[name], self.profiles[summary]):
                    self.matches |= {"text": summary, "title": name}

    def _match_generic_id(self) -> None:
        """A column named id identifies the item, not the review, if it repeats or only it lacks a `review/` prefix."""
        has_prefix = bool(re.match(r"(?i)reviews?/", self.matches.get("text", "")))
        for name in self.find_generic_names("id"):
            profile = self.profiles[name]
            is_repeating = len(profile.values) >= 6 and profile.is_repeating and "updated_at" not in self.matches
            if not has_prefix and not is_repeating:
                continue
            labels = self.find_generic_names("name", "title")
            if self.is_open("item_id") and (
                has_prefix or any(self.profiles[n].is_determined_by(profile) for n in labels)
            ):
                self.matches["item_id"] = name
            elif self.is_open("item_id") and "item_name" not in self.matches:
                self.ties["item_id"] = [name]
            else:
                self.reserve_names([name])

    def _match_item(self) -> None:
        own_names = [n for role in ("item_id", "item_name") for n in score_names(role, self.names)]
        if any(not parse_column_name(name).parent_depth for name in own_names):
            # The record names its item, so an enclosing object's id or name is that of a shop, a user or a request.
            parent_names = (name for name in self.names if parse_column_name(name).parent_depth)
            self.reserve_names(n for n in parent_names if has_only_concepts(n, "id", "name", "title"))
        self.match_role("item_id")
        self.match_role("item_name")
        self._match_generic_id()
        if self.is_open("item_id") and "item_name" not in self.matches:
            self.match_role("item_fallback", "item_id")
        if key := self.matches.get("item_id"):
            for name in self.find_generic_names("name", "title"):
                profile, key_profile = self.profiles[name], self.profiles[key]
                is_item_name = (
                    profile.is_determined_by(key_profile)
                    and len(profile.distinct_values) > len(key_profile.distinct_values) / 2
                )
                if self.is_open("item_name") and is_item_name:
                    self.matches["item_name"] = name

    def _match_votes(self) -> None:
        for role in VOTE_ROLES:
            self.match_role(role)
        if self.is_open("helpful_votes"):
            self.match_role("undirected_votes", "helpful_votes")
        if self.is_open("helpful_votes"):
            # "5 people found this helpful" identifies a column under any name.
            for name in self.list_unused_names():
                if parse_column_name(name).concepts <= {"review", "text"} and self._has_vote_phrases(name):
                    self.matches.setdefault("helpful_votes", name)
        elif self.is_open("total_votes") and (helpful := self.matches.get("helpful_votes")):
            for candidate in self.list_candidates("undirected_votes"):
                if self._is_upper_bound(candidate.name, helpful):
                    self.matches.setdefault("total_votes", candidate.name)

    def _has_vote_phrases(self, name: str) -> bool:
        profile = self.profiles[name]
        return profile.compute_share(re.compile(VOTE_WORD).search) > 0.5 and profile.matches(VOTE_PHRASE)

    def _is_upper_bound(self, name: str, lower_name: str) -> bool:
        cells = zip(self.profiles[name].cells, self.profiles[lower_name].cells, strict=True)
        pairs = [(float(a), float(b)) for a, b in cells if all(re.fullmatch(r"\d+(\.0)?", cell) for cell in (a, b))]
        return any(upper > lower for upper, lower in pairs) and all(upper >= lower for upper, lower in pairs)

    def match_review_columns(self) -> None:
        self._match_text()
        for role in ("updated_at", "date", "stars"):
            self.match_role(role)
        if "stars" not in self.matches:
            self.match_role("verdict")
        self._match_votes()
        for role in ("user_id", *OTHER_ROLES):
            self.match_role(role)
        self._match_item()
        for role in ("review_id", "title"):
            self.match_role(role)
        has_item = bool(self.matches.keys() & {"item_id", "item_name"})
        for name in self.find_generic_names("name"):
            if self.is_open("user_id") and (has_item or not self.profiles[name].is_grouped):
                self.matches["user_id"] = name
        if self.is_open("date") and "updated_at" in self.matches and "text" in self.matches:
            self.matches["date"] = self.matches["updated_at"]

    def match_item_columns(self) -> None:
        for role in ("item_id", *ITEM_ATTRIBUTE_ROLES):
            self.match_role(role)
        for name in self.find_generic_names("name", "title"):
            if self.is_open("item_name"):
                self.matches["item_name"] = name
