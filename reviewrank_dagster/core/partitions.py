"""A partition is a whole dataset, a city, a category, or a category in a city."""

import hashlib
import re
import unicodedata
from dataclasses import dataclass

import polars as pl

ALL = "all"
SEPARATOR = "__"


def slugify(name: str) -> str:
    """Safe in a path and a partition key. A name that loses more than its capitals and spaces gets a hash."""
    folded = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode().lower()
    plain = re.sub(r"[^a-z0-9]+", "-", folded).strip("-")[:40].strip("-")
    if plain != ALL and plain and plain.replace("-", " ") == name.lower():
        return plain
    return f"{plain or 'x'}-{hashlib.sha256(name.lower().encode()).hexdigest()[:6]}"


def get_dataset_partition_key(dataset: str) -> str:
    return Partition(dataset).key


def parse_dataset_name(key: str) -> str:
    return key.rsplit(SEPARATOR, 2)[0]


@dataclass(frozen=True)
class Partition:
    dataset: str
    city: str | None = None
    category: str | None = None

    @property
    def key(self) -> str:
        return SEPARATOR.join([self.dataset, *(slugify(name) if name else ALL for name in (self.city, self.category))])

    @property
    def is_dataset_level(self) -> bool:
        return not (self.city or self.category)

    @property
    def title(self) -> str:
        return " in ".join(name for name in (self.category, self.city) if name) or self.dataset

    def build_filter(self) -> pl.Expr:
        """Which rows of `items` or `reviews` belong to it. Letter case does not matter."""
        held = pl.col("item_id").is_not_null()
        if self.city:
            held &= pl.col("city").str.to_lowercase() == self.city.lower()
        if self.category:
            lowered = pl.col("categories").list.eval(pl.element().str.to_lowercase())
            held &= lowered.list.contains(self.category.lower())
        return held.fill_null(False)
