-- One row per row that the CSV reader could not split. An open quote takes the rows after it along.
with errors as (
    select
        list_position($paths, reject_scans.file_path) as member,
        reject_errors.line - $header_line as row,
        min(cast(reject_errors.error_type as varchar)) as error_type,
        arg_max(reject_errors.csv_line, length(reject_errors.csv_line)) as content
    from reject_errors
    inner join reject_scans
        on reject_errors.scan_id = reject_scans.scan_id and reject_errors.file_id = reject_scans.file_id
    group by all
),

counted as (
    select
        *,
        len(
            list_filter(
                string_split(content, chr(10)),
                lambda part: part != '' and len(string_split(part, $separator)) >= $width
            )
        ) as complete_row_count
    from errors
    where not regexp_full_match(content, '[\s,;|"]*')
)

select
    member,
    row + unnest(range(if(error_type = 'UNQUOTED VALUE', greatest(complete_row_count, 1), 1))) as row,
    case error_type
        when 'MISSING COLUMNS' then 'fewer cells than the header'
        when 'TOO MANY COLUMNS' then 'more cells than the header'
        when 'UNQUOTED VALUE' then 'a quote is not closed, or not doubled'
        when 'LINE SIZE OVER MAXIMUM' then 'longer than the limit of ' || $row_megabytes || ' MB'
        else lower(error_type)
    end as reason
from counted
