-- A number, a fraction, "4 stars", "FIVE", a row of stars or a verdict, on a scale up to `max_rating`.
create macro parse_rating(cell, max_rating) as (
    coalesce(
        parse_number(cell),
        round(parse_rating_fraction(cell, max_rating), 6),
        try_cast(
            replace(
                regexp_extract(cell, '(?i)^(?:rated )?(\d\d?(?:[.,]\d+)?)(?:[ _-]?(?:stars?|sterne?|★|⭐))?$', 1),
                ',',
                '.'
            ) as double
        ),
        case
            when regexp_full_match(cell, '[★⭐\x{fe0f}]+☆*') then length(regexp_replace(cell, '[^★⭐]', '', 'g'))
            when regexp_matches(cell, 'bubble_\d[05]$') then try_cast(right(cell, 2) as double) / 10
            when parse_boolean(cell) then max_rating
            when not parse_boolean(cell) then max_rating / 5
            when regexp_full_match(cell, '(?i)[a-z]+([ _]stars?)?') then parse_number_word(cell)
        end
    )
)
