-- One row per kind of row in the added files that compaction does not keep.
with added_rows as (
    select
        rows_with_ids.*,
        withdrawn_reviews.reason as withdrawal
    from rows_with_ids
    inner join table_entries on rows_with_ids.source = table_entries.source
    left join withdrawn_reviews on rows_with_ids.review_id = withdrawn_reviews.review_id
    where table_entries.source_id is not null and not rows_with_ids.is_tombstone
),

counts as (
    select
        'withdrawn review(s): ' || withdrawal as description,
        count(distinct review_id) as discarded_count
    from added_rows
    where withdrawal is not null and is_review
    group by withdrawal
    union all
    select
        'earlier version(s) or repeat(s) of current reviews' as description,
        count(*) as discarded_count
    from added_rows
    anti join accepted_reviews on added_rows.position = accepted_reviews.position
    where added_rows.withdrawal is null and added_rows.is_review
    union all
    select
        'row(s) that could not be read as reviews' as description,
        count(*) + (select count(*) from rejected) as discarded_count
    from excluded_rows
    where is_problem
)

select * from counts
where discarded_count > 0
order by description
