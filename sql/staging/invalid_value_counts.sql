-- One row per table and column that ranking depends on and that has invalid values.
with invalid as (
    select
        source,
        "column",
        count(*) as invalid_count,
        count(*) filter (where reason = 'cannot be read') as unreadable_count,
        count(*) filter (where try_cast(replace(value, ',', '.') as double) between 5 and 100) as too_high_count,
        min(value) filter (where reason = 'cannot be read') as example
    from invalid_values
    where
        "column" in ('date', 'stars', 'helpful_votes', 'unhelpful_votes', 'total_votes')
        and reason != 'more helpful than total votes'
    group by all
),

valid as (
    select
        source,
        {
            'date': count(date),
            'stars': count(stars),
            'helpful_votes': count(raw_helpful_votes),
            'unhelpful_votes': count(unhelpful_votes),
            'total_votes': count(raw_total_votes)
        } as counts
    from derived_columns
    group by source
)

select
    invalid.source,
    invalid."column",
    invalid.invalid_count + cast(valid.counts as map (varchar, bigint))[invalid."column"] as value_count,
    invalid.unreadable_count,
    invalid.too_high_count,
    invalid.example
from invalid
inner join valid on invalid.source = valid.source
order by invalid.source, invalid."column"
