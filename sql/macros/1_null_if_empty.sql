-- As nullif(cell, ''), which would evaluate `cell` twice.
create macro null_if_empty(cell) as (list_filter([cell], lambda element: element != '')[1])
