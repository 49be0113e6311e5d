-- One row per row of reviews, with its final id.
with changed_ids as (
    select * from id_collisions
    union all
    select * from derived_ids
)

select
    row_keys.*,
    coalesce(row_keys.compacted_id, changed_ids.review_id, row_keys.base_id) as review_id
from row_keys
left join changed_ids on row_keys.position = changed_ids.position
