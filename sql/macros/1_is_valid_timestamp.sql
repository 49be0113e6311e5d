create macro is_valid_timestamp(instant) as (instant between timestamptz '1990-01-01' and timestamptz '2200-01-01')
