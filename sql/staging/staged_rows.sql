-- One row per row that was split into cells, whatever its table.
select
    source,
    position,
    row_error,
    invalid_values
from staged_reviews
union all
select
    source,
    position,
    coalesce(row_error, case when user_id is null then 'no user_id' end) as row_error,
    invalid_values
from staged_users
union all
select
    source,
    position,
    coalesce(row_error, case when item_id is null then 'no item_id' end) as row_error,
    invalid_values
from staged_items
