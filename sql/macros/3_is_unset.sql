create macro is_unset(cell) as (not is_set(cell))
