create macro is_false(cell) as (not parse_boolean(cell))
