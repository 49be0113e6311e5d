-- One row per review: the row that supplies its text, and the hash of that text.
select
    accepted_reviews.position,
    accepted_reviews.review_id,
    row_keys.text_key
from accepted_reviews
inner join row_keys on accepted_reviews.position = row_keys.position
