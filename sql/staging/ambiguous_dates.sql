-- One row per table whose order of day and month is undecided.
select
    source,
    ambiguity_reason,
    example
from date_orders
where ambiguity_reason is not null
order by source
