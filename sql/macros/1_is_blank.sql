-- Whether a cell says "no value".
create macro is_blank(cell) as (
    cell is null or lower(cell) in ('n/a', 'na', '#n/a', 'nan', 'nat', 'null', 'none', '-', '\n')
)
