-- One row per table of which most rows cannot be read.
select
    source,
    unreadable_row_count,
    input_row_count,
    most_common_reason
from sources
where 2 * unreadable_row_count > input_row_count
order by source
