-- One row per table read, with its counts of rows.
with staged as (
    select
        source,
        min(position) as first_position,
        count(*) filter (where row_error is distinct from 'blank') as staged_row_count,
        count(*) filter (where row_error != 'blank') as error_row_count,
        min(row_error) filter (where row_error != 'blank') as row_error
    from staged_rows
    group by source
),

rejected_counts as (
    select
        source,
        count(*) as rejected_row_count,
        mode(reason) as reason
    from rejected
    group by source
)

select
    source_list.*,
    staged.first_position,
    coalesce(staged.staged_row_count, 0) + coalesce(rejected_counts.rejected_row_count, 0) as input_row_count,
    coalesce(staged.error_row_count, 0) + coalesce(rejected_counts.rejected_row_count, 0) as unreadable_row_count,
    coalesce(rejected_counts.rejected_row_count, 0) as rejected_row_count,
    coalesce(rejected_counts.reason, staged.row_error) as most_common_reason
from source_list
left join staged on source_list.source = staged.source
left join rejected_counts on source_list.source = rejected_counts.source
