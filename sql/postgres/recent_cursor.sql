-- The lowest cursor value among the newest rows.
with newest as (
    select $cursor as cursor_value
    from ($query) as source_row
    where $cursor is not null
    order by cursor_value desc
    limit $row_count
)

select (array_agg(cursor_value::text order by cursor_value))[1] as recent_cursor
from newest
