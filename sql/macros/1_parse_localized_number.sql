-- 1,234.5 and 1.234,5 and 4,5. A comma before exactly three digits marks thousands.
create macro parse_localized_number(cell) as (
    try_cast(
        case
            when regexp_full_match(cell, '-?[1-9]\d{0,2}([,''\pZ]\d{3})+(\.\d+)?')
                then regexp_replace(cell, '[^\d.-]', '', 'g')
            when regexp_full_match(cell, '-?(\d+|[1-9]\d{0,2}([.\pZ]\d{3})+),\d+')
                then replace(regexp_replace(cell, '[.\pZ]', '', 'g'), ',', '.')
            else cell
        end as double
    )
)
