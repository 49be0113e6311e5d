-- One row per value dropped, row left out or file skipped.
with staged as (
    select
        invalid_values.*,
        'set to null' as action
    from invalid_values
    anti join excluded_rows
        on invalid_values.source = excluded_rows.source and invalid_values.position = excluded_rows.position
    union all by name
    select
        source,
        position,
        'item_id' as "column",
        'empty' as reason,
        'set to the name of the file' as action
    from accepted_rows
    where input_item_id is null and item_name is null
    union all by name
    select
        source,
        position,
        reason,
        'row left out' as action
    from excluded_rows
    union all by name
    select
        staged_rows.source,
        staged_rows.position,
        staged_rows.row_error as reason,
        'row left out' as action
    from staged_rows
    inner join sources on staged_rows.source = sources.source
    where staged_rows.row_error != 'blank' and sources.table_type != 'reviews'
),

-- A rejected row was never staged, so it moves the staged rows after it down by one.
gaps as (
    select
        source,
        row - count(*) over preceding_rows as staged_before,
        count(*) over preceding_rows as shift
    from rejected
    window preceding_rows as (partition by source order by row)
),

max_gaps as (
    select
        source,
        staged_before,
        max(shift) as shift
    from gaps
    group by source, staged_before
),

numbered as (
    select
        staged.*,
        sources.file,
        staged.position - sources.first_position + 1 as staged_row
    from staged
    inner join sources on staged.source = sources.source
),

combined as (
    select
        numbered.file,
        numbered.staged_row + coalesce(max_gaps.shift, 0) as row,
        numbered."column",
        numbered.value,
        numbered.reason,
        numbered.action
    from numbered
    asof left join max_gaps on numbered.source = max_gaps.source and numbered.staged_row > max_gaps.staged_before
    union all by name
    select
        sources.file,
        rejected.row,
        rejected.reason,
        'row left out' as action
    from rejected
    inner join sources on rejected.source = sources.source
    union all by name
    select * from notices
)

select * from combined
order by all
