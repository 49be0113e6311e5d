-- One row per row of the compacted file, in the shape of `input_rows`. Its source and positions are negative.
select
    * exclude (review_id, entry_ids, position),
    -1 as source,
    -1 - position as position,
    review_id as compacted_id,
    entry_ids as compacted_entry_ids,
    case when has_item_column then item_id end as input_item_id
from compacted_file
