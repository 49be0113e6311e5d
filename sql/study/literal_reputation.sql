-- One row per author: the papers' reputation features as literally defined, over all of the author's reviews.
-- They hold the votes of the review that is being predicted, so only the study may use them.
with review_outcomes as (
    select
        user_id,
        helpful_votes,
        funny_votes,
        cool_votes,
        helpful_votes / nullif(total_votes, 0) as helpfulness,
        cast(total_votes >= 5 as integer) as well_voted,
        cast(nullif(helpful_votes + coalesce(funny_votes, 0) + coalesce(cool_votes, 0), 0) > 5 as integer) as popular
    from history
)

-- Rounded, because sums of floats differ in their last digits with the order of the rows.
select
    user_id,
    round(avg(helpfulness), 9) as literal_author_helpfulness_mean,
    round(stddev_pop(helpfulness), 9) as literal_author_helpfulness_std,
    round(avg(well_voted), 9) as literal_author_well_voted_share,
    round(avg(helpful_votes), 9) as literal_author_helpful_votes_mean,
    round(stddev_pop(helpful_votes), 9) as literal_author_helpful_votes_std,
    round(avg(funny_votes), 9) as literal_author_funny_votes_mean,
    round(stddev_pop(funny_votes), 9) as literal_author_funny_votes_std,
    round(avg(cool_votes), 9) as literal_author_cool_votes_mean,
    round(stddev_pop(cool_votes), 9) as literal_author_cool_votes_std,
    round(avg(popular), 9) as literal_author_popular_share
from review_outcomes
group by user_id
