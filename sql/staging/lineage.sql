-- One row per review id and log entry with a row for it. It holds no cell value other than the id.
with entry_rows as (
    select
        rows_with_ids.review_id,
        table_entries.entry_id,
        rows_with_ids.is_review
    from rows_with_ids
    inner join table_entries on rows_with_ids.source = table_entries.source
    where
        rows_with_ids.row_error is null
        or rows_with_ids.review_id in (select withdrawn_reviews.review_id from withdrawn_reviews)
    union all
    select
        compacted_id as review_id,
        unnest(compacted_entry_ids) as entry_id,
        true as is_review
    from row_keys
    where compacted_id is not null
),

erasures as (
    select
        review_id,
        list(matched_value) as erased_values
    from matched_exclusions
    where reason = 'erased'
    group by review_id
)

select
    entry_rows.*,
    withdrawn_reviews.reason as withdrawal,
    erasures.erased_values,
    case when log_entries.source_id is null then log_entries.name end as dropped_file
from entry_rows
inner join log_entries on entry_rows.entry_id = log_entries.entry_id
left join withdrawn_reviews on entry_rows.review_id = withdrawn_reviews.review_id
left join erasures on entry_rows.review_id = erasures.review_id
