-- One row per version of a review whose columns come from several rows.
with merged_reviews as (
    select review_id
    from accepted_reviews
    where is_merged
)

select
    review_versions.review_id,
    review_versions.position,
    review_versions.schema_id,
    review_versions.is_partial,
    review_versions.version_rank
from review_versions
inner join merged_reviews on review_versions.review_id = merged_reviews.review_id
where not review_versions.is_tombstone
