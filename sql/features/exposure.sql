-- One row per review: the log(1 + votes) of a typical review with the same exposure.
with log_votes as (
    select
        votes.position,
        votes.item_id,
        votes.fold,
        votes.date,
        votes.tiebreak,
        bands.helpful_mean,
        bands.funny_mean,
        bands.cool_mean,
        cast(ln(1 + votes.helpful_votes) as decimal(9, 6)) as helpful,
        cast(ln(1 + votes.funny_votes) as decimal(9, 6)) as funny,
        cast(ln(1 + votes.cool_votes) as decimal(9, 6)) as cool
    from votes
    inner join exposure_bands as bands
        on votes.fold = bands.fold and votes.age_band = bands.age_band and votes.size_band = bands.size_band
),

-- The mean of the item's adjacent reviews in the same fold, shrunk toward the band's mean with a prior weight of 2.
typical as (
    select
        position,
        (sum(helpful) over adjacent - helpful + 2 * helpful_mean) / (count(helpful) over adjacent + 1) as helpful,
        (sum(funny) over adjacent - funny + 2 * funny_mean) / (count(funny) over adjacent + 1) as funny,
        (sum(cool) over adjacent - cool + 2 * cool_mean) / (count(cool) over adjacent + 1) as cool
    from log_votes
    window adjacent as (partition by item_id, fold order by date, tiebreak rows between 10 preceding and 10 following)
)

select
    cast(typical.helpful as float) as helpful_exposure,
    cast(typical.funny as float) as funny_exposure,
    cast(typical.cool as float) as cool_exposure
from votes
left join typical on votes.position = typical.position
order by votes.position
