-- One row per named author of an accepted review.
with authors as (
    select
        user_id,
        max(user_review_count) as review_count
    from accepted_rows
    where user_id is not null
    group by user_id
),

profile_rows as (
    select *
    from staged_users
    where row_error is null
    union all by name
    select
        source,
        user_id,
        user_friends as friends,
        user_fans as fans,
        user_compliments as compliments,
        nullif(user_profile_review_count, user_review_count) as review_count
    from compacted_rows
),

profiles as (
    select
        user_id,
        arg_max(friends, (source, friends)) as friends,
        arg_max(fans, (source, fans)) as fans,
        arg_max(compliments, (source, compliments)) as compliments,
        arg_max(review_count, (source, review_count)) as review_count
    from profile_rows
    group by user_id
)

select
    authors.user_id,
    profiles.friends,
    profiles.fans,
    profiles.compliments,
    coalesce(profiles.review_count, authors.review_count) as review_count
from authors
left join profiles on authors.user_id = profiles.user_id
order by authors.user_id
