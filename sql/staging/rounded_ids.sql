-- One row per table with ids that a spreadsheet has saved as 9.02006E+12.
with ids as (
    select
        source,
        unnest([review_id, item_id, user_id]) as id
    from staged_reviews
    where contains(review_id, 'E+') or contains(item_id, 'E+') or contains(user_id, 'E+')
)

select
    source,
    min(id) as example
from ids
where regexp_full_match(id, '\d[.,]\d{1,5}E\+\d\d')
group by source
order by source
