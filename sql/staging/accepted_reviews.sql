-- One row per review of the dataset.
select latest_versions.*
from latest_versions
anti join withdrawn_reviews on latest_versions.review_id = withdrawn_reviews.review_id
where latest_versions.position is not null
