"""Derives the item of a file that has no item column from the file's path."""

import re
from pathlib import PurePosixPath

DEFAULT_ITEM = "reviews"
MONTH = (
    r"jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?"
    r"|sep(t|tember)?|oct(ober)?|nov(ember)?|dec(ember)?"
)
YEAR, MONTH_NUMBER, DAY = r"20[0-4]\d", r"(0[1-9]|1[0-2])", r"(0[1-9]|[12]\d|3[01])"
TIME = r"([T_ -]+(at )?\d\d[-_:.h]?\d\d([-_:.]?\d\d([-_.]\d{3,6})?)?Z?)?"
# The parts of a name that differ between downloads of one item's reviews.
VOLATILE_PART = re.compile(
    r"[\s_.-]*(?<![^\W_])("
    rf"{YEAR}[-_.]?{MONTH_NUMBER}[-_.]?{DAY}{TIME}|\d\d?[-_.]\d\d?[-_.]{YEAR}{TIME}|{YEAR}[-_.]({MONTH_NUMBER}|[qw]\d\d?)"
    rf"|(\d\d?[\s_-]?)?({MONTH})[\s_-]?(\d\d?,?[\s_-])?{YEAR}"
    r"|(page|part|batch|chunk|offset|seite)[\s_=-]?\d+([\s_-]?of[\s_-]?\d+)?"
    r")(?![^\W_])"
    # These could be a product code, so they count only after another word.
    rf"|(?<=[^\W\d_])[\s_-]({YEAR}{MONTH_NUMBER}|pg?\d\d?)$"
    r"|\s*\(\d{1,3}\)|( -)? copy( \d+)?$|^copy of |(?<=reviews)[\s_-]?(\d\d?|\d+-\d+)$",
    re.IGNORECASE,
)
GENERIC_NAME = re.compile(
    r"([\W_]|all|new|raw|daily|reviews?|ratings?|comments?|exports?|data(set)?|results?|outputs?|inputs?|pages?"
    r"|downloads?|responses?|index|delta|json|csv)*",
    re.IGNORECASE,
)
CONTAINER_SUFFIX = re.compile(r"(\.(zip|tar|tgz|gz|bz2|xz|zst))+$", re.IGNORECASE)


def _strip_volatile_parts(name: str) -> str:
    stripped = VOLATILE_PART.sub("", name)
    return name if stripped == name else _strip_volatile_parts(stripped.strip(" _.-"))


def derive_item_id(path: str) -> str:
    """Returns the file's name without dates, page numbers and copy marks, or if that is generic, its directory's."""
    file = PurePosixPath(path)
    stem = _strip_volatile_parts(file.stem)
    # An archive's name is the item only if nothing else is: all.zip/reviews.csv and reviews.csv are one item.
    directories = (part for part in reversed(file.parent.parts) if not stem or not CONTAINER_SUFFIX.search(part))
    names = (_strip_volatile_parts(CONTAINER_SUFFIX.sub("", part)) for part in directories)
    directory = next((name for name in names if not GENERIC_NAME.fullmatch(name)), None)
    is_generic = GENERIC_NAME.fullmatch(stem) or re.fullmatch(r"\d\d?", stem)
    return (directory if is_generic else None) or stem or DEFAULT_ITEM
