-- One row: statistics of the whole dataset.
with authors as (
    select count(*) as reviews
    from reviews
    where user_id is not null
    group by user_id
),

item_sizes as (
    select
        count(*) as reviews,
        md5_number_lower(item_id) % $folds as fold
    from reviews
    group by item_id
),

fold_sizes as (
    select sum(reviews) as reviews
    from item_sizes
    group by fold
)

select
    count(*) as reviews,
    count(text_key) as reviews_with_text,
    max(date) as last_date,
    bool_or(liked_disliked_parts > 0) as has_liked_disliked,
    case
        when count_if(total_votes > 0) > 0.5 * count_if(helpful_votes > 0) then 'share'
        when count_if(helpful_votes > 0) > 0 then 'count'
        else 'none'
    end as vote_kind,
    count(funny_votes) > 0 as has_funny,
    count(cool_votes) > 0 as has_cool,
    -- False if a fold is empty or has 70% of the reviews, as holding out items would leave too few training rows.
    (select count(*) = $folds and max(f.reviews) < 0.7 * sum(f.reviews) from fold_sizes as f) as folds_by_item,
    (select cast(avg(a.reviews) as float) from authors as a) as all_authors_review_count_mean,
    (select cast(stddev_pop(a.reviews) as float) from authors as a) as all_authors_review_count_std,
    (select cast(avg(u.review_count) as float) from users as u) as all_profiles_review_count_mean,
    (select cast(stddev_pop(u.review_count) as float) from users as u) as all_profiles_review_count_std,
    (select cast(avg(i.reviews) as float) from item_sizes as i) as all_items_review_count_mean,
    (select cast(stddev_pop(i.reviews) as float) from item_sizes as i) as all_items_review_count_std
from reviews
