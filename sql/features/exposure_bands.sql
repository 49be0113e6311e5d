-- One row per fold, age band and size band: the mean log(1 + votes). Empty where no votes are counts.
-- Nothing is averaged across folds, so a held-out review's votes reach no label that its model is trained on.
select
    votes.fold,
    votes.age_band,
    votes.size_band,
    -- Decimal sums do not depend on the order of the rows.
    avg(cast(ln(1 + votes.helpful_votes) as decimal(9, 6))) as helpful_mean,
    avg(cast(ln(1 + votes.funny_votes) as decimal(9, 6))) as funny_mean,
    avg(cast(ln(1 + votes.cool_votes) as decimal(9, 6))) as cool_mean
from votes
cross join dataset_facts
where dataset_facts.vote_kind = 'count' or dataset_facts.has_funny or dataset_facts.has_cool
group by all
order by all
