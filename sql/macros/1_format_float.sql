-- pandas stores integers, ids included, as floats once one of them is missing.
create macro format_float(amount) as (regexp_replace(cast(amount as varchar), '^nan$|\.0$', ''))
