"""Renders the query that renames, cleans and parses the columns of a group of tables."""

from dataclasses import dataclass
from functools import cache

import jinja2

from reviewrank_dagster.core.database import SQL_ROOT, quote_identifier, quote_literal
from reviewrank_dagster.sources import limits
from reviewrank_dagster.sources.columns import PROSE_COLUMNS, get_column_parser
from reviewrank_dagster.sources.discovery import MappedTable
from reviewrank_dagster.sources.formats.json_records import format_field_sql, resolve_fields
from reviewrank_dagster.sources.formats.table import Scan
from reviewrank_dagster.sources.item_paths import derive_item_id


@dataclass(frozen=True)
class QueryPlan:
    """Tables with equal plans can share a query."""

    scan: Scan
    table_type: str
    stars_out_of: int
    # The SQL of each input cell and whether to trim it. `expressions` refer to them as cell_0, cell_1 and so on.
    cells: tuple[tuple[str, bool], ...]
    # Each canonical column with its SQL.
    expressions: tuple[tuple[str, str], ...]


@cache
def _create_environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(SQL_ROOT / "staging"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters |= {"identifier": quote_identifier, "literal": quote_literal}
    environment.globals |= {"limits": limits, "prose_columns": PROSE_COLUMNS, "get_column_parser": get_column_parser}
    return environment


def render_sql(template_name: str, **variables: object) -> str:
    """Renders sql/staging/templates/`template_name`.sql.jinja."""
    return _create_environment().get_template(f"templates/{template_name}.sql.jinja").render(variables)


def plan_query(table: MappedTable) -> QueryPlan:
    aliases: dict[tuple[str, bool], str] = {}
    expressions = []
    for column, expression in sorted(table.mapping.expressions.items()):
        sql = expression.sql
        # An expression may compare cells, so it gets them without surrounding whitespace.
        is_trimmed = sql != "{f0}" and column != "text"
        for index, name in enumerate(expression.names):
            cell_sql = table.raw_table.columns.get(name) or format_field_sql(name.split("."))
            sql = sql.replace(f"{{f{index}}}", aliases.setdefault((cell_sql, is_trimmed), f"cell_{len(aliases)}"))
        expressions.append((column, sql))
    mapping = table.mapping
    return QueryPlan(
        table.raw_table.scan, mapping.layout.holds, mapping.stars_out_of, tuple(aliases), tuple(expressions)
    )


def render_staging_query(plan: QueryPlan, tables: list[MappedTable]) -> str:
    raw_tables = [table.raw_table for table in tables]
    common_names = set.intersection(*(set(table.columns) for table in raw_tables)) if raw_tables[0].is_json else set()
    cell_expressions, field_pointers = [sql for sql, _ in plan.cells], list[str]()
    if raw_tables[0].is_json:
        cell_expressions, field_pointers = resolve_fields(cell_expressions)
    return render_sql(
        "stage_tables",
        plan=plan,
        scan=plan.scan,
        columns=[column for column, _ in plan.expressions],
        known_keys=sorted(name for name in common_names if raw_tables[0].columns[name] == format_field_sql([name])),
        cell_expressions=cell_expressions,
        field_pointers=field_pointers,
        file_stems=[table.file.stem for table in raw_tables],
        path_item_ids=[derive_item_id(table.file.name) for table in raw_tables],
    )
