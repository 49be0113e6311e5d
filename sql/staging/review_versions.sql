-- One row per active row whose id recurs. Rank 1 is the latest version of the review.
with recurring_ids as (
    select hash(review_id) as id_hash
    from active_rows
    group by id_hash
    having count(*) > 1
),

-- A version without updated_at is as recent as the latest one that had arrived by then, and wins by arrival.
dated_rows as (
    select
        *,
        coalesce(updated_at, max(updated_at) over (partition by review_id order by precedence)) as effective_time
    from active_rows
    where hash(review_id) in (select recurring_ids.id_hash from recurring_ids)
)

select
    source,
    position,
    review_id,
    schema_id,
    is_review,
    is_partial,
    is_tombstone,
    is_redacted,
    approved,
    updated_at,
    -- The order of rows within one table does not matter: a withdrawal wins, and then the most votes.
    row_number() over (
        partition by review_id
        order by
            effective_time desc nulls last, precedence desc, coalesce(approved, true) asc, total_votes desc,
            helpful_votes desc, date desc, text_key asc, stars asc, item_key asc, author asc, other_votes_hash asc,
            position asc
    ) as version_rank
from dated_rows
