-- The helpful and total votes in "12/15", "[12, 15]" or "12 out of 15 found this helpful". Empty for other values.
create macro split_vote_pair(cell) as (
    list_filter(
        regexp_split_to_array(
            regexp_replace(
                case
                    when regexp_full_match(cell, '[\[{(]["'']?\d+["'']?, ?["'']?\d+["'']?[\]})]') then cell
                    else regexp_replace(
                        regexp_extract(cell, '^(\d[\d,.]* ?(?:/|(?:out )?of|von|sur|de) ?\d[\d,.]*)(?: |$)', 1),
                        '[,.]',
                        '',
                        'g'
                    )
                end,
                '^\D+',
                ''
            ),
            '\D+'
        ),
        lambda part: part != ''
    )
)
