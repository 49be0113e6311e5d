-- One row per row of reviews read, with the columns that follow from others, and why it is no review if it is none.
with filled as (
    select
        staged_reviews.* exclude (
            item_id, date, updated_at, stars, helpful_votes, total_votes, approved, invalid_values  -- noqa: RF02
        ),
        staged_reviews.item_id as input_item_id,
        coalesce(staged_reviews.item_id, staged_reviews.item_name, sources.path_item_id) as item_id,
        coalesce(staged_reviews.date, if(is_valid_timestamp(dates.parsed_timestamp), dates.parsed_timestamp, null))
            as date,
        dates.parsed_timestamp as text_timestamp,
        coalesce(staged_reviews.updated_at, update_dates.parsed_timestamp) as updated_at,
        case when sources.is_moderated then staged_reviews.approved end as approved,
        sources.has_text_column,
        coalesce(staged_reviews.stars, cast(staged_reviews.verdict as double) * 4 + 1) as stars,
        coalesce(staged_reviews.helpful_votes, staged_reviews.total_votes - staged_reviews.unhelpful_votes)
            as raw_helpful_votes,
        coalesce(staged_reviews.total_votes, staged_reviews.helpful_votes + staged_reviews.unhelpful_votes)
            as raw_total_votes
    from staged_reviews
    inner join sources on staged_reviews.source = sources.source
    left join parsed_text_dates as dates
        on staged_reviews.source = dates.source and staged_reviews.unparsed_date = dates.unparsed_date
    left join parsed_text_dates as update_dates
        on
            staged_reviews.source = update_dates.source
            and staged_reviews.unparsed_updated_at = update_dates.unparsed_date
    where staged_reviews.row_error is distinct from 'blank'
)

select
    * exclude (row_error),
    coalesce(raw_helpful_votes > raw_total_votes or raw_helpful_votes < 0, false) as has_invalid_votes,
    if(has_invalid_votes, null, raw_helpful_votes) as helpful_votes,
    if(has_invalid_votes, null, raw_total_votes) as total_votes,
    case
        when row_error is not null then row_error
        when is_reply then 'a reply'
        when review_id is not null and not has_text_column then null
        -- Such as a line of totals or of units. A row that only withdraws a review needs no more than its id.
        when text_key is null and user_id is null and date is null and (stars is null or input_item_id is null)
            then case when review_id is null or approved is distinct from false then 'not a review' end
    end as row_error,
    coalesce(review_id, left(md5(concat(item_id, chr(31), user_id, chr(31), epoch_us(date), chr(31), text_key)), 20))
        as base_id
from filled
