-- One row per review that a source had and no longer has, with the arrival of the add that replaced its last copy.
with replacing_entries as (
    select *
    from log_entries
    qualify count(replaced_at) over (partition by source_id) > 0
),

omissions as (
    select
        review_entries.review_id,
        max(replacing_entries.replaced_at) as replaced_at
    from review_entries
    inner join replacing_entries on review_entries.entry_id = replacing_entries.entry_id
    group by review_entries.review_id, replacing_entries.source_id
    having count(replacing_entries.replaced_at) = count(*)
)

select
    review_id,
    max(replaced_at) as replaced_at
from omissions
group by review_id
