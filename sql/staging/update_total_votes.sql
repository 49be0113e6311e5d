-- Keeps total_votes consistent after a version has updated only the helpful or the unhelpful votes.
update merged_columns
set
    total_votes = case
        when
            least(helpful_votes_rank, unhelpful_votes_rank) < coalesce(total_votes_rank, unhelpful_votes_rank + 1)
            and unhelpful_votes_rank <= coalesce(total_votes_rank, unhelpful_votes_rank)
            and helpful_votes + unhelpful_votes is not null
            then helpful_votes + unhelpful_votes
        when total_votes is not null then greatest(total_votes, helpful_votes)
    end
