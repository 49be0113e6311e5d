-- One row per value that was given but cannot be used.
with cells as (
    select
        source,
        position,
        unnest(invalid_values) as entry
    from staged_rows
    where row_error is null and invalid_values is not null
),

combined as (
    select
        source,
        position,
        entry['column'] as "column",
        entry['value'] as value,
        if(entry['is_unreadable'], 'cannot be read', 'not a possible value') as reason
    from cells
    union all
    select
        source,
        position,
        'date' as "column",
        unparsed_date as value,
        if(text_timestamp is null, 'cannot be read', 'not a possible value') as reason
    from derived_columns
    where unparsed_date is not null and date is null
    union all
    select
        source,
        position,
        'helpful_votes' as "column",
        raw_helpful_votes || ' of ' || raw_total_votes as value,
        'more helpful than total votes' as reason
    from derived_columns
    where has_invalid_votes
)

select * replace (left(redact_addresses(value), 60) as value)
from combined
