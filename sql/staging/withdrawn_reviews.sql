-- One row per review that is in the files but not in the dataset.
with reasons as (
    select
        review_id,
        reason
    from matched_exclusions
    union all
    select
        review_id,
        'not approved' as reason
    from latest_versions
    where not approved
    union all
    select
        omitted_reviews.review_id,
        'replaced' as reason
    from omitted_reviews
    where
        omitted_reviews.review_id not in (
            select latest_versions.review_id from latest_versions
            where latest_versions.position is not null
        )
)

-- Alphabetical order is the order of precedence: erased, excluded, not approved, replaced.
select
    review_id,
    min(reason) as reason
from reasons
group by review_id
