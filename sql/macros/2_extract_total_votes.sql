create macro extract_total_votes(cell) as (
    if(is_blank(cell) or starts_with(lower(cell), 'no '), '0', split_vote_pair(cell)[2])
)
