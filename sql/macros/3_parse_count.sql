-- A count has no decimals, so 1.234 is over a thousand. 5.000 could be either, and is not parsed.
create macro parse_count(cell) as (
    case
        when contains(cell, '.') and regexp_full_match(cell, '[1-9]\d{0,2}\.000|0\.\d*[1-9]\d*') then null
        when contains(cell, '.') and regexp_full_match(cell, '[1-9]\d{0,2}(\.\d{3})+')
            then cast(replace(cell, '.', '') as double)
        else coalesce(parse_number(cell), parse_count_phrase(lower(cell)))
    end
)
