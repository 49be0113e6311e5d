-- One row per review: its own fields, its author's profile and its item's listing. No other review is used here.
select
    cast(reviews.stars as float) as stars,
    cast(len(reviews.subscores) as float) as subscore_count,
    cast(list_avg(reviews.subscores) as float) as subscore_mean,
    cast(list_stddev_pop(reviews.subscores) as float) as subscore_std,
    cast(list_min(reviews.subscores) as float) as subscore_min,
    cast(list_max(reviews.subscores) as float) as subscore_max,
    cast(list_avg(reviews.subscores) - reviews.stars as float) as subscore_gap,
    cast(if(dataset_facts.has_liked_disliked, reviews.liked_disliked_parts, null) as float) as liked_disliked_parts,
    cast(reviews.detail_count as float) as detail_count,
    cast(reviews.answer_count as float) as answer_count,
    cast(reviews.title_length as float) as title_length,
    cast(reviews.verified as float) as verified,
    cast(reviews.incentivized as float) as incentivized,
    cast(reviews.hours_used as float) as hours_used,
    cast(epoch(reviews.date) / 86400 as float) as day,
    cast(dayofyear(make_timestamp(epoch_us(reviews.date))) as float) as day_of_year,
    lower(reviews.language) as language,
    cast(reviews.user_id is null as float) as is_anonymous,
    cast(users.friends as float) as author_friends,
    cast(users.fans as float) as author_fans,
    cast(users.compliments as float) as author_compliments,
    cast(coalesce(users.review_count, reviews.user_review_count) as float) as author_profile_review_count,
    cast(reviews.user_items_owned as float) as author_items_owned,
    cast(items.attributes as float) as item_attributes,
    cast(items.item_price as float) as item_price,
    lower(items.city) as city,
    lower(items.categories[1]) as category
from reviews
left join users on reviews.user_id = users.user_id
left join items on reviews.item_id = items.item_id
cross join dataset_facts
order by reviews.position
