-- A number's size tells its unit: between 1990 and 2200, no two overlap.
create macro parse_numeric_timestamp(amount) as (
    cast(
        case
            when amount between 20000 and 110000 then make_timestamp(cast((amount - 25569) * 86400 as bigint) * 1000000)
            when amount between 19000101 and 22000101
                then try_strptime(cast(cast(amount as bigint) as varchar), '%Y%m%d')
            when abs(amount) < 1e10 then make_timestamp(cast(amount * 1e6 as bigint))
            when abs(amount) < 1e13 then make_timestamp(cast(amount * 1e3 as bigint))
            when abs(amount) < 1e16 then make_timestamp(cast(amount as bigint))
            when abs(amount) < 1e19 then make_timestamp(cast(amount / 1e3 as bigint))
        end as timestamptz
    )
)
