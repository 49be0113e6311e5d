-- One row per staged file with a redacted row that an accepted review needs, because its withdrawal has ended.
with redacted_rows as (
    select
        position,
        review_id
    from active_rows
    where is_redacted
),

required_rows as (
    select redacted_rows.position
    from accepted_reviews
    inner join redacted_rows on accepted_reviews.review_id = redacted_rows.review_id
    where accepted_reviews.is_merged or accepted_reviews.position = redacted_rows.position
)

select distinct staged_files.path
from required_rows
asof inner join staged_files on required_rows.position >= staged_files.first_position
