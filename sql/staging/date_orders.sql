-- One row per table with dates like 03/04/2020: which number is the day, or why that cannot be told.
with evidence as (
    select
        source,
        min(unparsed_date) filter (where first_number between 13 and 31 and second_number <= 12) as day_first,
        min(unparsed_date) filter (where second_number between 13 and 31 and first_number <= 12) as month_first,
        min(unparsed_date) filter (where greatest(first_number, second_number) <= 12 and first_number != second_number)
            as ambiguous_date
    from date_parts
    where first_number is not null
    group by source
),

resolved as (
    select
        evidence.*,
        coalesce(
            sources.date_order,
            case
                when evidence.month_first is null and evidence.day_first is not null then 'day-first'
                when evidence.day_first is null and evidence.month_first is not null then 'month-first'
            end,
            sources.default_date_order
        ) as date_order
    from evidence
    inner join sources on evidence.source = sources.source
)

select
    source,
    date_order,
    case
        when date_order is not null then null
        when day_first is not null then 'some have the day first and some the month'
        when ambiguous_date is not null then 'every one can be read day first or month first'
    end as ambiguity_reason,
    left(redact_addresses(coalesce(day_first || ' and ' || month_first, ambiguous_date)), 60) as example
from resolved
