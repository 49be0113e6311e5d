-- One row per city, category and category in a city that has enough voted reviews, largest first.
with voted as (
    select
        item_id,
        count(*) as reviews
    from reviews
    where text_key is not null and coalesce(total_votes, helpful_votes) > 0
    group by item_id
),

listed as (
    select
        voted.item_id,
        voted.reviews,
        items.city,
        items.categories
    from voted
    inner join items on voted.item_id = items.item_id
),

tagged as (
    select
        item_id,
        reviews,
        city,
        unnest(categories) as category
    from listed
),

memberships as (
    select
        item_id,
        reviews,
        city,
        null as category
    from listed
    where city is not null
    union all
    select
        item_id,
        reviews,
        null as city,
        category
    from tagged
    union all
    select * from tagged
    where city is not null
),

-- "PARIS" and "Paris" are one city, shown in its most common spelling.
once_each as (
    select *
    from memberships
    qualify row_number() over (partition by item_id, lower(city), lower(category) order by category) = 1
),

sized as (
    select
        mode(city order by city) as city,
        mode(category order by category) as category,
        cast(sum(reviews) as bigint) as voted_reviews
    from once_each
    group by lower(city), lower(category)
)

select *
from sized
-- A partition that holds every voted review would only repeat the whole dataset.
where voted_reviews >= $min_partition_reviews and voted_reviews < (select sum(voted.reviews) from voted)
order by voted_reviews desc, city asc nulls first, category asc nulls first
limit $max_partitions
