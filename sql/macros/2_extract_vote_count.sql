-- For a column of phrases or pairs. A site prints nothing for a review without votes, so a blank is 0.
create macro extract_vote_count(cell) as (
    case
        when is_blank(cell) or regexp_full_match(cell, '\d+ \w+ found this review funny') then '0'
        else coalesce(split_vote_pair(cell)[1], cell)
    end
)
