-- One row per staged JSON table that has top-level keys beyond those of its first records.
with keys as (
    select distinct
        member,
        unnest(new_keys) as key
    from read_parquet($path, hive_partitioning = false)
)

select
    member,
    list(key order by key) as keys
from keys
where key != ''
group by member
