-- One row per id given to `erase`, with the value that the input log stores for it.
select
    'review' as kind,
    given_id,
    parse_id(normalize_string(given_id)) as stored_value
from unnest(cast($reviews as varchar[])) as given_reviews (given_id)
union all
select
    'user' as kind,
    given_id,
    cast(md5_number_lower(parse_id(normalize_string(given_id))) as varchar) as stored_value
from unnest(cast($users as varchar[])) as given_users (given_id)
union all
-- A derived id changes when the text is edited, so such a review is also erased by its item, author and time.
select
    'posting' as kind,
    review_id as given_id,
    cast(get_posting_key(item_id, md5_number_lower(user_id), date) as varchar) as stored_value
from published_reviews
where list_contains(cast($reviews as varchar[]), review_id) and stored_value is not null
