-- One row per row that supplies no review. An earlier version has no reason, as it is not a problem.
with remaining_rows as (
    select rows_with_ids.*
    from rows_with_ids
    anti join accepted_reviews on rows_with_ids.position = accepted_reviews.position
    where rows_with_ids.compacted_id is null
),

repeated_rows as (
    select position
    from review_versions
    where not is_partial and updated_at is null
    qualify row_number() over (partition by review_id, source order by version_rank) > 1
),

classified_rows as (
    select
        remaining_rows.source,
        remaining_rows.position,
        remaining_rows.row_error,
        remaining_rows.is_review,
        withdrawn_reviews.reason as withdrawal,
        repeated_rows.position is not null as is_repeat,
        table_entries.is_replaced,
        table_entries.has_text_column,
        remaining_rows.review_id in (select accepted_reviews.review_id from accepted_reviews) as is_applied,
        -- A withdrawn review is listed once, at its last row.
        row_number() over (
            partition by withdrawn_reviews.review_id
            order by
                remaining_rows.row_error is not null asc, is_repeat asc, remaining_rows.precedence desc,
                remaining_rows.position asc
        ) = 1 as is_last_row
    from remaining_rows
    inner join table_entries on remaining_rows.source = table_entries.source
    left join withdrawn_reviews on remaining_rows.review_id = withdrawn_reviews.review_id
    left join repeated_rows on remaining_rows.position = repeated_rows.position
)

select
    source,
    position,
    case
        when is_replaced then null
        when row_error is not null then row_error
        when is_repeat then 'repeat of another row'
        when withdrawal is not null then case when is_last_row and withdrawal != 'replaced' then withdrawal end
        when is_applied then null
        when has_text_column then 'not a review'
        else 'no review has this review_id'
    end as reason,
    coalesce(reason not in ('repeat of another row', 'a reply') and reason is distinct from withdrawal, false)
        as is_problem
from classified_rows
-- A partial row that updates a review is in use, so its invalid values are listed.
where not (is_applied and not is_review and row_error is null)
