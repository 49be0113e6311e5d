-- One row per row that takes part in the merge. Replacing a copy removes its reviews, but not its partial updates.
select
    rows_with_ids.*,
    table_entries.schema_id
from rows_with_ids
inner join table_entries on rows_with_ids.source = table_entries.source
left join omitted_reviews on rows_with_ids.review_id = omitted_reviews.review_id
where
    rows_with_ids.row_error is null
    and not (
        rows_with_ids.is_review
        and (table_entries.is_replaced or coalesce(table_entries.arrival < omitted_reviews.replaced_at, false))
    )
