-- One row per row that holds a review and log entry that supplied it. A compacted row names the absorbed entries.
select
    rows_with_ids.review_id,
    table_entries.entry_id
from rows_with_ids
inner join table_entries on rows_with_ids.source = table_entries.source
where rows_with_ids.is_review
union all
select
    compacted_id as review_id,
    unnest(compacted_entry_ids) as entry_id
from row_keys
where compacted_id is not null
