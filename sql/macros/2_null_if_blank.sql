create macro null_if_blank(cell) as (case when not is_blank(cell) then cell end)
