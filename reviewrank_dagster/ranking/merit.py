"""Computes what orders an item's reviews: a `tier`, lowest first, and within it a `merit`, highest first."""

from enum import IntEnum
from itertools import pairwise

import polars as pl
from pydantic import BaseModel

from reviewrank_dagster.core.settings.picks import PickRules
from reviewrank_dagster.models.labels import Target
from reviewrank_dagster.ranking.sides import DEFAULT_RULES, classify_side, compute_age_days, is_excluded, is_pinned

# Merit is in standard deviations of the star-adjusted score. The floor keeps noise small when scores barely differ.
MIN_SCALE = {"share": 0.05, "count": 0.15}
OLD_AGE_DAYS = 730
# The penalty for age, as (age in days, cumulative penalty), linear in between.
AGE_PENALTIES = ((365, 0.0), (640, 0.1), (820, 0.52), (3650, 1.45))
# A review's `rating_shift` compares the item's latest ratings with those up to the review.
LATER_WINDOW, EARLIER_WINDOW = 30, 60
RATING_STANDARD_DEVIATION = 1.1
SHIFT_STANDARD_ERRORS = 1.5
OUTDATED_SHIFT_STARS = 0.4
SHIFT_PENALTY_PER_STAR = 1.0
OLD_AND_OUTDATED_PENALTY = 0.5
# `sentiment` is about -1 for a typical critical text and 1 for a typical favourable one.
PRAISE_SENTIMENT = 0.3
# Beyond these, the text disagrees with its side.
MAX_CRITICAL_SENTIMENT, MIN_FAVOURABLE_SENTIMENT = 0.0, -0.4
SENTIMENT_PENALTY = 2.0
# A first pick loses per unit of sentiment that it lacks to take its side clearly, and for being old.
CLEAR_CRITICAL_SENTIMENT, CLEAR_FAVOURABLE_SENTIMENT = -0.6, 0.4
AMBIVALENT_FIRST_PICK_PENALTY, OLD_FIRST_PICK_PENALTY = 2.0, 0.5
MIN_REJECTING_VOTES = 2
# Per unit of log(1 + helpful votes): of two equal scores, the one confirmed by more readers is preferred.
EVIDENCE_GAIN = 0.18
MAX_EVIDENCE_VOTES = 200
# Vote counts are unbounded, and jokes collect the most. Helpfulness above the knee counts at the slope, and a review
# loses up to `JOKE_PENALTY` as its funny votes approach half of its helpful votes.
COUNT_KNEE, COUNT_SLOPE = 2.0, 0.25
JOKE_PENALTY = 2.0
# Per unit of log length below about 120 words. Bytes measure content in scripts without spaces too.
BREVITY_PENALTY = 0.35
FULL_TEXT_BYTES = 640
# Likewise above about 500 words, which offsets the advantage of long texts in coverage.
VERBOSITY_PENALTY = 0.15
LONG_TEXT_BYTES = 2800
FLAG_COLUMNS = ("is_old", "is_outdated", "is_incentivized", "is_rejected", "is_praise", "is_junk")


class Tier(IntEnum):
    PINNED = 0
    NORMAL = 1
    # On the critical side, but the text reads as praise.
    PRAISE = 2
    # Incentivized, or rejected by most voters.
    DOUBTFUL = 3
    JUNK = 4
    # Never picked.
    EXCLUDED = 5


class Calibration(BaseModel, frozen=True):
    """Puts scores of different star ratings, and of different sites, on one scale, under a release's rules."""

    target: Target
    rules: PickRules = DEFAULT_RULES
    pick_count: int = 5
    # The mean prediction by rounded star rating, with unrated reviews at index 0.
    star_offsets: tuple[float, ...] = (0.0,) * 6
    scale: float = 1.0

    def standardize_score(self) -> pl.Expr:
        offset = pl.lit(pl.Series(self.star_offsets, dtype=pl.Float64)).gather(get_star_index())
        return (_linearize(pl.col("score"), self.target) - offset) / self.scale


def get_star_index() -> pl.Expr:
    return pl.col("stars").round(mode="half_away_from_zero").fill_null(0).cast(pl.UInt8)


def _linearize(score: pl.Expr, target: Target) -> pl.Expr:
    return score if target.kind == "share" else score.log()


def fit_calibration(rows: pl.DataFrame, target: Target, rules: PickRules, pick_count: int) -> Calibration:
    """`rows` has `stars`, `predicted` and `score`. Rounding makes the result independent of row order."""
    means = dict(rows.group_by(get_star_index()).agg(_linearize(pl.col("predicted"), target).mean()).rows())
    overall_mean = sum(means.values()) / max(len(means), 1)
    offsets = tuple(round(means.get(index, overall_mean), 4) for index in range(6))
    deviation = rows.select(Calibration(target=target, star_offsets=offsets).standardize_score().std()).item()
    scale = max(round(deviation or 0, 4), MIN_SCALE[target.kind])
    return Calibration(target=target, rules=rules, pick_count=pick_count, star_offsets=offsets, scale=scale)


def _compute_rating_shifts(rows: pl.DataFrame) -> pl.Series:
    """Returns, per row, how many stars the item's ratings have moved since, less what chance would explain."""
    col = pl.col
    index = pl.int_range(pl.len())
    timeline = (
        rows.lazy()
        .select("item_index", "date", "tiebreak", "stars")
        .with_row_index()
        .drop_nulls()
        .sort("item_index", "date", "tiebreak")
        .with_columns(total=col("stars").cum_sum(), next=index + 1)
        .with_columns(first=col("next").first().over("item_index") - 1, end=col("next").last().over("item_index"))
    )
    totals = pl.concat([pl.lit(0.0), col("total")])
    later_count = (col("end") - col("next")).clip(upper_bound=LATER_WINDOW)
    earlier_count = (col("next") - col("first")).clip(upper_bound=EARLIER_WINDOW)
    later_mean = (totals.gather(col("end")) - totals.gather(col("end") - later_count)) / later_count
    earlier_mean = (col("total") - totals.gather(col("next") - earlier_count)) / earlier_count
    difference = later_mean - earlier_mean
    noise = SHIFT_STANDARD_ERRORS * RATING_STANDARD_DEVIATION * (1 / later_count + 1 / earlier_count).sqrt()
    shift = pl.when(later_count > 0).then(difference.sign() * (difference.abs() - noise).clip(0)).otherwise(0)
    # The streaming engine takes twice the CPU time for these windows and gathers.
    shifts = timeline.select("index", rating_shift=shift.round(3).cast(pl.Float32)).collect(engine="in-memory")
    return pl.zeros(len(rows), pl.Float32, eager=True).scatter(shifts["index"], shifts["rating_shift"])


def add_timeline(rows: pl.DataFrame) -> pl.DataFrame:
    """Adds `age_days` and `rating_shift`. `rows` holds whole items, numbered by `item_index`."""
    return rows.with_columns(age_days=compute_age_days(), rating_shift=_compute_rating_shifts(rows))


def _compute_age_penalty() -> pl.Expr:
    # An undated review among dated ones is not known to be recent.
    age = pl.col("age_days").fill_null(OLD_AGE_DAYS)
    return pl.sum_horizontal(
        (age.clip(start, end) - start) * ((end_penalty - start_penalty) / (end - start))
        for (start, start_penalty), (end, end_penalty) in pairwise(AGE_PENALTIES)
    )


def _compute_helpfulness(calibration: Calibration) -> pl.Expr:
    score = calibration.standardize_score()
    if calibration.target.kind == "share":
        return score
    joke_share = (2 * pl.col("funny_votes") / (pl.col("helpful_votes") + 5)).clip(0, 1).fill_null(0)
    return score - (1 - COUNT_SLOPE) * (score - COUNT_KNEE).clip(0) - JOKE_PENALTY * joke_share


def _compute_disagreement(max_critical: float, min_favourable: float) -> pl.Expr:
    """How far the text's sentiment is beyond the bound for its side."""
    side, sentiment = pl.col("side"), pl.col("sentiment")
    excess = pl.when(side == "critical").then(sentiment - max_critical).when(side == "favourable")
    return excess.then(min_favourable - sentiment).fill_null(0).clip(0)


def compute_first_pick_penalty() -> pl.Expr:
    """Many pages show only a side's first pick, so a mixed or old review is better placed second."""
    ambivalence = _compute_disagreement(CLEAR_CRITICAL_SENTIMENT, CLEAR_FAVOURABLE_SENTIMENT)
    return AMBIVALENT_FIRST_PICK_PENALTY * ambivalence + OLD_FIRST_PICK_PENALTY * pl.col("is_old")


def add_merit(rows: pl.LazyFrame, calibration: Calibration) -> pl.LazyFrame:
    """Adds `side`, `tier`, `merit` and `FLAG_COLUMNS` to scored and annotated rows that have their timeline."""
    col, rules = pl.col, calibration.rules
    is_critical = col("side") == "critical"
    # A decline outdates earlier praise, and an improvement earlier criticism.
    adverse_shift = (
        pl.when(col("side") == "unrated")
        .then(col("rating_shift").abs())
        .when(is_critical)
        .then(col("rating_shift"))
        .otherwise(-col("rating_shift"))
        .clip(0)
    )
    is_rejected = (col("total_votes") >= MIN_REJECTING_VOTES) & (2 * col("helpful_votes") < col("total_votes"))
    rows = rows.with_columns(side=classify_side(col("stars"), rules)).with_columns(
        is_old=(col("age_days") > OLD_AGE_DAYS).fill_null(False),
        is_outdated=adverse_shift >= OUTDATED_SHIFT_STARS,
        is_incentivized=col("incentivized").fill_null(False) | col("has_disclosure"),
        is_rejected=is_rejected.fill_null(False),
        is_praise=is_critical & (col("sentiment").fill_null(0) > PRAISE_SENTIMENT),
    )
    tier = (
        pl.when(is_excluded(rules, col("is_incentivized")))
        .then(Tier.EXCLUDED.value)
        .when(is_pinned(rules))
        .then(Tier.PINNED.value)
        .when("is_junk")
        .then(Tier.JUNK.value)
        .when(col("is_incentivized") | col("is_rejected"))
        .then(Tier.DOUBTFUL.value)
        .when("is_praise")
        .then(Tier.PRAISE.value)
        .otherwise(Tier.NORMAL.value)
    )
    merit = (
        _compute_helpfulness(calibration)
        + EVIDENCE_GAIN * col("helpful_votes").fill_null(0).clip(0, MAX_EVIDENCE_VOTES).log1p()
        - BREVITY_PENALTY * (FULL_TEXT_BYTES / col("text_bytes")).log().clip(0).fill_null(0)
        - VERBOSITY_PENALTY * (col("text_bytes") / LONG_TEXT_BYTES).log().clip(0).fill_null(0)
        - _compute_age_penalty()
        - SHIFT_PENALTY_PER_STAR * adverse_shift
        - OLD_AND_OUTDATED_PENALTY * (col("is_old") & col("is_outdated"))
        - SENTIMENT_PENALTY * _compute_disagreement(MAX_CRITICAL_SENTIMENT, MIN_FAVOURABLE_SENTIMENT)
    )
    return rows.with_columns(tier=tier.cast(pl.UInt8), merit=merit)
