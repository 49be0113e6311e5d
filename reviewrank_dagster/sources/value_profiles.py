"""Classifies the sampled values of a column. The SQL macros do the parsing; these tests only check the shape."""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from itertools import groupby, pairwise

# The share of a column's values that must have a shape. The rest may be typos or misaligned rows.
MIN_MATCH_SHARE = 0.7
NULL_WORDS = frozenset(("", "n/a", "na", "#n/a", "nan", "nat", "null", "none", "-", "\\n", "[]", "{}"))
# Values are truncated to this length before they are tested.
MAX_VALUE_LENGTH = 160
# A shape is tested on at most about this many evenly spaced values, which keeps hundreds of small files cheap.
SHAPE_TEST_COUNT = 20

NUMBER_WORD = "zero|one|two|three|four|five|six|seven|eight|nine|ten"
NUMBER = re.compile(r"[-+]?\W?\d[\d.,'\s]*(e[-+]?\d+)?\W?")
INTEGER = re.compile(r"-?\d+([.,]0+)?|\d{1,3}([,.'\s]\d{3})+|\d+e\+?\d+")
VOTE_PAIR = re.compile(
    r"""[\[{(]["']?\d+["']?, ?["']?\d+["']?[\]})]"""
    r"|\d[\d,]* ?(/|(out )?of|von|sur|de) ?\d[\d,]*( .*)?"
)
VOTE_WORD = r"helpful|useful|hilfreich|utile|útil|nuttig|役に立|有用|\blikes?\b|\b(up)?votes?\b"
VOTE_PHRASE = re.compile(
    rf"(?=.{{0,120}}$)(?=.*({VOTE_WORD}|\bpeople\b|\bperson|thumb))"
    r"((\d|one |a person|eine |un[ea] |uma |no ).*|\D*\d+\)?)"
    rf"|{NUMBER_WORD}|helpful\??|no ratings yet|\d+([.,]\d)? ?k|👍 ?\d+",
    re.DOTALL,
)
RATING_PHRASE = re.compile(
    rf"(rated )?(\d+([.,]\d+)?|{NUMBER_WORD})[ _]?(stars?|sterne?|étoiles?|estrellas?|★).{{0,20}}|[★⭐\ufe0f]+☆*"
    r"|\D{0,12}\d+([.,]\d+)? ?(/|(out )?of|von|sur|de|su|van) ?(5|10|20|100)([.,]0)?\D{0,16}"
    r"|\dつ星のうち.*|.*bubble_\d0"
)
BOOLEAN = re.compile(
    r"true|false|t|f|yes|no|y|n|[01](\.0)?|(not )?(recommended|verified( purchase| buyer)?)|unverified"
)
TEXT_DATE = re.compile(
    r"(?=.{0,80}$)(\d{4}[-/.年] ?\d\d?[-/.月] ?\d|\d\d?[-/.] ?\d\d?[-/.] ?\d\d(\d\d)?\b(?!\.\d)"
    r"|(.*\W)?([^\W\d]{3,10}\.? (\d\d?\w{0,2},? )?(\d\d:.*)?(19|20)\d\d\b|\d\d?[- ][^\W\d]{3,9}[- ]\d\d\b"
    r"|\d\d? de \w+ de \d{4}|\d\d? [^\W\d]{3,10}, \d{4})).*"
)
# Unix time in any unit, spreadsheet days, or YYYYMMDD.
NUMERIC_DATE = re.compile(r"([6-9]\d{8}|[1-3]\d{9})(\d{3}){0,3}(\.\d+)?|[3-5]\d{4}([.,]\d+)?|(19|20)\d\d[01]\d[0-3]\d")
FRACTION = re.compile(r"0[.,]\d*[1-9]\d*")
URL = re.compile(r"(https?://|www\.|/)\S*")
UNSPACED_SCRIPT = re.compile("[\u0e00-\u0e7f\u3040-\u30ff\u4e00-\u9fff]")


class ValueProfile:
    """One column of a sample. `cells` has an entry per sampled row, which is "" for a null."""

    def __init__(self, raw_values: Sequence[str | None]) -> None:
        cells = ((value or "")[:MAX_VALUE_LENGTH].strip().casefold() for value in raw_values)
        self.cells = ["" if cell in NULL_WORDS else cell for cell in cells]
        self.values = [cell for cell in self.cells if cell]
        self.distinct_values = set(self.values)

    def compute_share(self, predicate: Callable[[str], object]) -> float:
        values = self.values[:: max(1, len(self.values) // SHAPE_TEST_COUNT)]
        return sum(bool(predicate(value)) for value in values) / max(len(values), 1)

    def matches(self, *patterns: re.Pattern[str]) -> bool:
        return self.compute_share(lambda value: any(p.fullmatch(value) for p in patterns)) >= MIN_MATCH_SHARE

    def contains(self, pattern: re.Pattern[str]) -> bool:
        return any(map(pattern.fullmatch, self.distinct_values))

    @cached_property
    def numbers(self) -> list[float]:
        return [float(v.replace(",", ".")) for v in self.values if re.fullmatch(r"-?\d+([.,]\d+)?", v)]

    @cached_property
    def mean_length(self) -> float:
        return sum(map(len, self.values)) / max(len(self.values), 1)

    @property
    def is_boolean(self) -> bool:
        return self.matches(BOOLEAN)

    @property
    def is_number(self) -> bool:
        return self.matches(NUMBER)

    @property
    def is_count(self) -> bool:
        # Fractions rule out a ratio such as helpfulness, most of whose values may be 0 or 1.
        return not self.contains(FRACTION) and self.matches(INTEGER, VOTE_PAIR, VOTE_PHRASE)

    @property
    def is_rating(self) -> bool:
        is_in_range = len([n for n in self.numbers if -1 <= n <= 100]) >= MIN_MATCH_SHARE * len(self.values)
        return is_in_range or self.matches(RATING_PHRASE, BOOLEAN, re.compile(rf"\d([.,]\d)?|{NUMBER_WORD}|\d+ ?%"))

    @property
    def is_date(self) -> bool:
        return self.matches(TEXT_DATE, NUMERIC_DATE)

    @cached_property
    def is_text(self) -> bool:
        """Whether the values are words, as opposed to numbers, dates, URLs, booleans or JSON."""

        def is_words(value: str) -> bool:
            is_other = URL.fullmatch(value) or BOOLEAN.fullmatch(value) or value.startswith(('{"', "[{", "{'"))
            return not is_other and bool(re.search(r"[^\d\s.,:/+-]", value)) and not re.match(r"\d{4}-\d\d-\d\d", value)

        return self.compute_share(is_words) >= 0.5

    @cached_property
    def is_prose(self) -> bool:
        has_sentences = self.compute_share(
            lambda value: value.count(" ") >= 3 or len(UNSPACED_SCRIPT.findall(value)) > 9
        )
        return has_sentences >= 0.5 and self.is_text and not self.matches(TEXT_DATE, VOTE_PHRASE, RATING_PHRASE)

    @property
    def is_row_number(self) -> bool:
        return len(self.numbers) > 2 and all(a < b for a, b in pairwise(self.numbers))

    @property
    def is_repeating(self) -> bool:
        return len(self.values) >= 4 and len(self.distinct_values) <= 0.75 * len(self.values)

    @property
    def is_grouped(self) -> bool:
        """Whether the values repeat as an item's name does, and not merely as a common review title does."""
        if len(self.distinct_values) < 2 or len(self.values) < max(
            6, 2 * len(self.distinct_values), 0.9 * len(self.cells)
        ):
            return False
        run_count = len(list(groupby(self.values)))
        return run_count <= 1.2 * len(self.distinct_values) or len(self.values) >= max(
            100, 4 * len(self.distinct_values)
        )

    def is_determined_by(self, key: ValueProfile) -> bool:
        """Whether rows that share a value of `key` share their value here. False if too few rows share one."""
        pairs = [(key_cell, cell) for key_cell, cell in zip(key.cells, self.cells, strict=True) if key_cell and cell]
        key_count = len({key_cell for key_cell, _ in pairs})
        return len(pairs) - key_count >= 4 and len(set(pairs)) - key_count <= 0.05 * (len(pairs) - key_count)


class TableProfile(dict[str, ValueProfile]):
    """Column name to profile. The sample is read, and a column profiled, on first access."""

    def __init__(self, read_sample: Callable[[], Sequence[Mapping[str, str | None]]]) -> None:
        self._read_sample = read_sample

    def __missing__(self, name: str) -> ValueProfile:
        return self.setdefault(name, ValueProfile([row.get(name) for row in self._read_sample()]))
