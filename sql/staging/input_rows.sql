-- One row per row of reviews, from the input files and from the compacted file.
select
    * exclude (review_id, base_id),
    -- Redaction stores a derived id behind chr(31), because it removes the author that the id was derived from.
    if(starts_with(review_id, chr(31)), substr(review_id, 2), base_id) as base_id,
    coalesce(starts_with(review_id, chr(31)), true) as is_derived,
    cast(null as varchar) as compacted_id,
    cast(null as integer[]) as compacted_entry_ids,
    false as is_tombstone
from derived_columns
union all by name
select * from compacted_rows
