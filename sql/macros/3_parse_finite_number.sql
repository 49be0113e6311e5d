create macro parse_finite_number(cell) as (list_filter([parse_number(cell)], lambda amount: isfinite(amount))[1])
