-- Without white space, no-break spaces and byte order marks at either end. trim() would decode the whole text.
create macro trim_whitespace(cell) as (
    regexp_replace(regexp_replace(cell, '^[\s\xa0\x{feff}]+', ''), '[\s\xa0\x{feff}]+$', '')
)
