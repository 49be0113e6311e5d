-- One row per table in which over a tenth of the rows share their id with a different review.
select
    id_collisions_by_table.source,
    id_collisions_by_table.collision_count,
    sources.input_row_count
from (
    select
        source,
        count(*) as collision_count
    from rows_with_ids
    where review_id != base_id and not is_derived
    group by source
) as id_collisions_by_table
inner join sources on id_collisions_by_table.source = sources.source
where id_collisions_by_table.collision_count > greatest(1, sources.input_row_count / 10)
order by id_collisions_by_table.source
