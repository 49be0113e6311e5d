-- One row per review: its votes, its fold and its exposure band.
-- A fold is a hash of the item, so it is the same from run to run.
with item_totals as (
    select
        item_id,
        md5_number_lower(item_id) as item_hash,
        cast(floor(ln(count(*))) as tinyint) as size_band
    from reviews
    group by item_id
),

hashed as (
    select
        reviews.*,
        item_totals.size_band,
        cast(
            floor(2 * ln(1 + greatest(epoch(dataset_facts.last_date) - epoch(reviews.date), 0) / 604800)) as tinyint
        ) as age_band,
        -- File order can leak the votes, so ties are broken by a hash of the id.
        -- The shift gives the value of md5_number_lower, which is too slow to call for each review.
        cast(md5_number(reviews.review_id) >> 64 as ubigint) as tiebreak,
        cast(
            if(dataset_facts.folds_by_item, item_totals.item_hash, coalesce(reviews.text_key, 0)) % $folds
            as tinyint
        ) as own_fold
    from reviews
    inner join item_totals on reviews.item_id = item_totals.item_id
    cross join dataset_facts
),

-- A text posted under several items is assigned, with all its copies, to the fold of its first copy.
shared_texts as (
    select
        text_key,
        arg_min(own_fold, (date, item_id)) as fold
    from hashed
    where
        text_key in (
            select r.text_key from reviews as r
            group by r.text_key
            having count(*) > 1
        )
    group by text_key
)

select
    hashed.position,
    hashed.review_id,
    hashed.item_id,
    hashed.user_id,
    hashed.date,
    hashed.text_key,
    hashed.tiebreak,
    coalesce(shared_texts.fold, hashed.own_fold) as fold,
    -- A copy outside its item's fold is scored, but neither trained on nor evaluated.
    coalesce(shared_texts.fold != hashed.own_fold, false) as is_cross_fold_duplicate,
    hashed.age_band,
    hashed.size_band,
    hashed.helpful_votes,
    hashed.total_votes,
    hashed.funny_votes,
    hashed.cool_votes
from hashed
left join shared_texts on hashed.text_key = shared_texts.text_key
order by hashed.position
