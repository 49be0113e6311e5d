"""One declaration per layout. Every module here is found without being listed."""

import importlib
import pkgutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Literal

TableType = Literal["reviews", "users", "items", "nothing"]


@dataclass(frozen=True)
class Layout:
    name: str
    # A table with all of these columns is in this layout, whatever their case and spacing. The longest match wins.
    signature: tuple[str, ...]
    # Canonical column to SQL that gives its value. {name} is a column of the file, as text, and null if the file
    # lacks it. `file_stem` is the file's name, and `path_item_id` the item that its path implies.
    columns: dict[str, str]
    holds: TableType = "reviews"
    # More of `columns`, where they depend on the names that the file has.
    more_columns: Callable[[Sequence[str]], dict[str, str]] | None = None
    # Settles 03/04/2020 where the file's own dates do not.
    date_order: Literal["day-first", "month-first"] | None = None
    # Whether a tab-separated file, as the site gives it, quotes its cells.
    quoted: bool = True


@cache
def list_layouts() -> list[Layout]:
    modules = [importlib.import_module(f"{__name__}.{module.name}") for module in pkgutil.iter_modules(__path__)]
    return [value for module in modules for value in vars(module).values() if isinstance(value, Layout)]
