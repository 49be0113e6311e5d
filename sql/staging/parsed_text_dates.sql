-- One row per table and distinct text date, with its time. Null if it cannot be read.
with days as (
    select
        date_parts.*,
        coalesce(
            date_parts.unambiguous_day,
            try(
                if(
                    date_orders.date_order = 'day-first',
                    make_date(date_parts.last_number, date_parts.second_number, date_parts.first_number),
                    make_date(date_parts.last_number, date_parts.first_number, date_parts.second_number)
                )
            )
        ) as day,
        try_cast(date_parts.time_parts['hours'] as integer) as hours
    from date_parts
    left join date_orders on date_parts.source = date_orders.source
)

select
    source,
    unparsed_date,
    try_cast(
        strftime(day, '%Y-%m-%d') || coalesce(
            printf(
                ' %02d:%s:%s%s',
                case time_parts['meridiem'] when 'a' then hours % 12 when 'p' then hours % 12 + 12 else hours end,
                time_parts['minutes'],
                lpad(time_parts['seconds'], 2, '0'),
                get_utc_offset(time_parts['zone'])
            ),
            ''
        ) as timestamptz
    ) as parsed_timestamp
from days
