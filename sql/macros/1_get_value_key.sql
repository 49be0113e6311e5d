-- A stable hash of a cell. A redacted cell is chr(31) followed by the hash of the value that it had.
create macro get_value_key(cell) as (
    case when starts_with(cell, chr(31)) then try_cast(substr(cell, 2) as ubigint) else md5_number_lower(cell) end
)
