"""Recognizes a declared layout, and binds its SQL to a table's columns."""

import re
from functools import lru_cache

from reviewrank_dagster.sources.column_aliases import STRONG_SCORE, score_name
from reviewrank_dagster.sources.columns import ColumnExpression
from reviewrank_dagster.sources.layouts import Layout, list_layouts
from reviewrank_dagster.sources.name_parsing import normalize_column_name

PLACEHOLDER = re.compile(r"\{([A-Za-z_][\w. -]*)\}")
# SQL variables that every layout may use: the file's name, and the item that its path implies.
PATH_VARIABLES = ("file_stem", "path_item_id")


def find_column_name(requested: str, names: tuple[str, ...]) -> str | None:
    """Returns the entry of `names` that equals `requested`, exactly or else without case and punctuation."""
    if requested in names:
        return requested
    return next((name for name in names if normalize_column_name(name) == normalize_column_name(requested)), None)


@lru_cache(maxsize=2**10)
def find_declared_layout(names: tuple[str, ...], *table_types: str) -> Layout | None:
    present = set(map(normalize_column_name, names))
    layouts = [
        layout
        for layout in list_layouts()
        if layout.holds in table_types and present >= set(map(normalize_column_name, layout.signature))
    ]
    # Yelp's tips have only columns that reviews may have too, but no rating and no id.
    if any(score_name(role, name) >= STRONG_SCORE for role in ("stars", "review_id") for name in names):
        layouts = [layout for layout in layouts if layout.holds != "nothing"]
    return max(layouts, key=lambda layout: len(layout.signature), default=None)


def bind_layout_columns(layout: Layout, names: tuple[str, ...], is_json: bool) -> dict[str, ColumnExpression]:
    """Omits a column whose inputs are all missing, except in JSON, where a later record may have them."""
    # A name enters the SQL only as a placeholder, which is replaced whole.
    safe_names = [name for name in names if PLACEHOLDER.fullmatch("{" + name + "}")]
    expressions = {}
    for column, sql in (layout.columns | (layout.more_columns(safe_names) if layout.more_columns else {})).items():
        parts = PLACEHOLDER.split(sql)
        matches = [find_column_name(name, names) or (name if is_json else None) for name in parts[1::2]]
        used_names = tuple(dict.fromkeys(filter(None, matches)))
        if used_names or any(variable in sql for variable in PATH_VARIABLES):
            parts[1::2] = [f"{{f{used_names.index(name)}}}" if name else "null::varchar" for name in matches]
            expressions[column] = ColumnExpression(used_names, "".join(parts))
    return expressions
