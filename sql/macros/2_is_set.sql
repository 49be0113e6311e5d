-- Whether a reference or a timestamp has a value. Databases export "none" as 0 or as a zero date.
create macro is_set(cell) as (not (is_blank(cell) or regexp_full_match(cell, '[0 :.-]+|(?i)false')))
