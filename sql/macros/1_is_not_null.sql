create macro is_not_null(parsed_value) as (parsed_value is not null)
