-- One row per id with an active row. `position` is the row that supplies the text, and is null if there is none.
select
    review_id,
    arg_min(position, cast(is_partial as bigint) * 4294967296 + version_rank) filter (where is_review) as position,
    arg_min(approved, version_rank) as approved,
    max(updated_at) as updated_at,
    -- Whether some columns come from another row.
    coalesce(
        min(version_rank) filter (where is_partial and not is_tombstone)
        < min(version_rank) filter (where not is_partial)
        or min(schema_id) filter (where not is_tombstone) != max(schema_id) filter (where not is_tombstone),
        false
    ) or count(*) filter (where not is_partial) = 0 as is_merged
from review_versions
group by review_id
union all
select
    active_rows.review_id,
    if(active_rows.is_review, active_rows.position, null) as position,
    active_rows.approved,
    active_rows.updated_at,
    false as is_merged
from active_rows
anti join review_versions on active_rows.position = review_versions.position
