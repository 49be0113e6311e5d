-- ISO 8601, or a count: spreadsheet days, or seconds to nanoseconds since 1970. DuckDB's cast misreads some zones'
-- names (BST as Bangladesh), so a time that ends in one is left to date_parts.sql.
create macro parse_timestamp(cell) as (
    case
        when cell like '____-%' and cell not like '%T' then try_cast(cell as timestamptz)
        else parse_numeric_timestamp(try_cast(cell as double))
    end
)
