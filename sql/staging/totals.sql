-- One row: what became of the rows of reviews.
with input_counts as (
    select
        coalesce(sum(input_row_count), 0) as row_count,
        coalesce(sum(rejected_row_count), 0) as unsplit_count
    from sources
    where table_type = 'reviews'
),

excluded_counts as (
    select
        count(reason) as listed_count,
        count(*) filter (where is_problem) as problem_count
    from excluded_rows
),

invalid_counts as (
    select count(distinct invalid_values.position) as invalid_count
    from invalid_values
    inner join sources on invalid_values.source = sources.source
    anti join excluded_rows on invalid_values.position = excluded_rows.position
    where sources.table_type = 'reviews'
),

review_counts as (
    select
        count(*) as review_count,
        count(*) filter (where position < 0) as compacted_count
    from accepted_reviews
)

select
    input_counts.row_count + review_counts.compacted_count as row_count,
    review_counts.review_count,
    (select count(*) from withdrawn_reviews) as withdrawn_count,
    input_counts.row_count + review_counts.compacted_count - input_counts.unsplit_count - excluded_counts.listed_count
    - review_counts.review_count as earlier_version_count,
    input_counts.unsplit_count + excluded_counts.problem_count + invalid_counts.invalid_count as problem_count
from input_counts
cross join excluded_counts
cross join invalid_counts
cross join review_counts
