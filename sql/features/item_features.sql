-- One row per review: statistics of all its item's reviews, later ones included. No votes are used here.
with totals as (
    select
        item_id,
        count(*) as review_count,
        avg(stars) as stars_mean,
        stddev_pop(stars) as stars_std,
        avg(cast(stars <= 2 as integer)) as low_stars_share,
        avg(cast(stars = 5 as integer)) as top_stars_share,
        exp(avg(cast(ln(1 + word_count) as decimal(9, 6)))) as usual_words,
        exp(avg(cast(ln(1 + hours_used) as decimal(9, 6)))) as usual_hours,
        1 - count(user_id) / count(*) as anonymous_share,
        greatest(1, (epoch(max(date)) - epoch(min(date))) / 86400) as days_reviewed
    from reviews
    group by item_id
),

by_stars as (
    select
        item_id,
        stars,
        count(*) as review_count
    from reviews
    group by all
),

by_language as (
    select
        item_id,
        language,
        count(*) as review_count
    from reviews
    where language is not null
    group by all
)

select
    cast(totals.review_count as float) as item_review_count,
    dataset_facts.all_items_review_count_mean,
    dataset_facts.all_items_review_count_std,
    cast(totals.stars_mean as float) as item_stars_mean,
    cast(totals.stars_std as float) as item_stars_std,
    cast(totals.low_stars_share as float) as item_low_stars_share,
    cast(totals.top_stars_share as float) as item_top_stars_share,
    cast(items.checkins / totals.days_reviewed as float) as item_checkins_per_day,
    cast(totals.usual_words as float) as item_word_count_mean,
    cast(totals.anonymous_share as float) as item_anonymous_share,
    cast(round(reviews.stars - totals.stars_mean, 9) as float) as stars_gap,
    cast(round((reviews.stars - totals.stars_mean) / (totals.stars_std + 0.2), 9) as float) as stars_gap_in_spreads,
    cast(by_stars.review_count / totals.review_count as float) as same_stars_share,
    cast(by_language.review_count / totals.review_count as float) as same_language_share,
    cast((1 + reviews.word_count) / totals.usual_words as float) as relative_length,
    cast((1 + reviews.hours_used) / totals.usual_hours as float) as relative_hours_used
from reviews
inner join totals on reviews.item_id = totals.item_id
left join items on reviews.item_id = items.item_id
left join by_stars on reviews.item_id = by_stars.item_id and reviews.stars = by_stars.stars
left join by_language on reviews.item_id = by_language.item_id and reviews.language = by_language.language
cross join dataset_facts
order by reviews.position
