-- One row per table and distinct text date, split into its parts.
with cells as (
    select distinct
        source,
        unnest([unparsed_date, unparsed_updated_at]) as unparsed_date
    from staged_reviews
    where coalesce(unparsed_date, unparsed_updated_at) is not null
),

text_dates as (
    select
        *,
        lower(unparsed_date) as words
    from cells
    where unparsed_date is not null
),

split as (
    select
        *,
        regexp_extract(
            words,
            '(\d{1,2}):(\d\d)(?::(\d\d))?(?:[.,]\d+)?\pZ*(?:([ap])\.?m\b\.?)?\pZ*(?:utc|gmt|z)?'
            || '([+-]\d\d:?(?:\d\d)?|[a-z]{2,3}t\b)?',
            ['hours', 'minutes', 'seconds', 'meridiem', 'zone']
        ) as time_parts,
        regexp_extract(words, '^(\d{4})[./年-] ?(\d\d?)[./月-] ?(\d\d?)(?:\D|$)', ['y', 'm', 'd']) as year_first,
        -- With hyphens, a year in two digits might as well come first.
        regexp_extract(
            words,
            '^(\d\d?)(?:[./-] ?(\d\d?)[./-] ?(\d{4})|[./](\d\d?)[./](\d\d))(?:\D|$)',
            ['a', 'b', 'y', 'short_b', 'short_y']
        ) as year_last,
        parse_month_name(strip_accents(words)) as month_name,
        -- Beside a month's name there are a day and a year, or only a year.
        regexp_extract_all(regexp_replace(words, '\d\d?:\d\d[\d:.]* ?(gmt|utc)?([+-][\d:]+)?', ''), '\d+') as numbers
    from text_dates
)

select
    source,
    unparsed_date,
    time_parts,
    try_cast(year_last['a'] as integer) as first_number,
    try_cast(year_last['b'] || year_last['short_b'] as integer) as second_number,
    coalesce(try_cast(year_last['y'] as integer), year(try_strptime(year_last['short_y'], '%y'))) as last_number,
    case
        when year_first['y'] != ''
            then try_strptime(concat_ws('-', year_first['y'], year_first['m'], year_first['d']), '%Y-%m-%d')
        when len(numbers) = 1 and length(numbers[1]) = 4 then try_strptime(month_name || ' ' || numbers[1], '%b %Y')
        when len(numbers) = 2
            then try_strptime(concat_ws(' ', month_name, numbers[1], numbers[2]), ['%b %d %y', '%b %d %Y', '%b %Y %d'])
    end as unambiguous_day
from split
