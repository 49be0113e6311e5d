-- One row per review: statistics of all its author's reviews, later ones included. No votes are used here.
with authors as (
    select
        user_id,
        count(*) as review_count,
        avg(stars) as stars_mean,
        stddev_pop(stars) as stars_std
    from reviews
    where user_id is not null
    group by user_id
)

select
    cast(authors.review_count as float) as author_review_count,
    dataset_facts.all_authors_review_count_mean,
    dataset_facts.all_authors_review_count_std,
    cast(authors.stars_mean as float) as author_stars_mean,
    cast(authors.stars_std as float) as author_stars_std,
    dataset_facts.all_profiles_review_count_mean,
    dataset_facts.all_profiles_review_count_std
from reviews
left join authors on reviews.user_id = authors.user_id
cross join dataset_facts
order by reviews.position
