-- One row per row without a given id whose id can differ from the hash of its item, author, date and text.
with derived_rows as (
    select
        *,
        get_value_key(author) as user_key,
        coalesce(epoch_us(date) % 86400000000 != 0, false) as has_time
    from row_keys
    where row_error is null and is_derived
),

-- One author's texts for one item and date. They are edits of one review if no table has two of them.
postings as (
    select
        item_key,
        user_key,
        date
    from derived_rows
    where user_key is not null and date is not null and text_key is not null
    group by item_key, user_key, date
    -- An author may post twice on one day, so a date without a time links only a withdrawal to the earlier text.
    having min(text_key) != max(text_key) and bool_or(has_time or approved is false)
),

posting_rows as (
    select
        derived_rows.*,
        min(derived_rows.text_key) over same_table != max(derived_rows.text_key) over same_table as has_sibling
    from derived_rows
    inner join postings
        on
            derived_rows.item_key = postings.item_key
            and derived_rows.user_key = postings.user_key
            and derived_rows.date = postings.date
    where derived_rows.text_key is not null
    window same_table as (
        partition by derived_rows.item_key, derived_rows.user_key, derived_rows.date, derived_rows.source
    )
),

edited_rows as (
    select
        position,
        first_value(coalesce(compacted_id, base_id))
            over (partition by item_key, user_key, date order by compacted_id nulls last, precedence) as review_id
    from posting_rows
    qualify not bool_or(has_sibling) over (partition by item_key, user_key, date)
),

recurring_anonymous_ids as (
    select base_id
    from derived_rows
    where user_key is null and text_key is not null
    group by base_id
    having count(*) > 1
),

-- Anonymous rows of one table with one text are different reviews if their stars, titles or votes differ.
-- Between tables they are matched by stars and then by order of votes.
anonymous_rows as (
    select
        *,
        dense_rank() over (
            partition by base_id, source, stars
            order by if(has_time, null, [total_votes, helpful_votes]) desc, title_key asc, compacted_id asc
        ) as ordinal
    from derived_rows
    where base_id in (select recurring_anonymous_ids.base_id from recurring_anonymous_ids)
),

labelled_anonymous_rows as (
    select
        *,
        row_number() over (
            partition by base_id
            order by compacted_id asc nulls last, precedence asc, total_votes desc, helpful_votes desc, stars asc
        ) as arrival_index,
        if(arrival_index = 1, base_id, base_id || '~' || left(md5(concat(stars, ' ', ordinal)), 8)) as own_id
    from anonymous_rows
),

-- Without a text, equal rows of one table are separate ratings. Without an author and a date, those of any table are.
ratings as (
    select
        *,
        row_number() over (
            partition by base_id, stars, if(user_key is null and date is null, null, source)
            order by helpful_votes, total_votes, precedence, position
        ) as ordinal
    from derived_rows
    where text_key is null
),

matched_ratings as (
    select
        *,
        min(precedence) over same_rating as first_precedence,
        min(compacted_id) over same_rating as matched_id
    from ratings
    window same_rating as (partition by base_id, stars, ordinal)
)

select * from edited_rows
union all
select
    position,
    first_value(coalesce(compacted_id, own_id))
        over (partition by base_id, stars, ordinal order by arrival_index) as review_id
from labelled_anonymous_rows
union all
select
    position,
    coalesce(
        matched_id, base_id || '-' || dense_rank() over (partition by base_id order by first_precedence, stars, ordinal)
    ) as review_id
from matched_ratings
