-- One row per row of reviews, with the narrow columns that decide its id and its precedence.
select
    input_rows.source,
    input_rows.position,
    table_entries.precedence,
    input_rows.base_id,
    input_rows.is_derived,
    input_rows.compacted_id,
    input_rows.compacted_entry_ids,
    input_rows.is_tombstone,
    input_rows.text_key,
    input_rows.date,
    input_rows.updated_at,
    input_rows.stars,
    input_rows.helpful_votes,
    input_rows.total_votes,
    input_rows.approved,
    hash(input_rows.funny_votes, input_rows.cool_votes) as other_votes_hash,
    -- chr(31) alone is a redacted null.
    nullif(input_rows.user_id, chr(31)) as author,
    case
        when input_rows.is_derived then input_rows.item_id
        when table_entries.has_item_column then input_rows.input_item_id
    end as item_key,
    case when input_rows.is_derived and author is null then get_value_key(input_rows.title) end as title_key,
    coalesce(starts_with(input_rows.user_id, chr(31)), false) as is_redacted,
    -- A row with an id and too few cells to be a review can still update one.
    case when input_rows.is_derived or input_rows.row_error != 'not a review' then input_rows.row_error end
        as row_error,
    input_rows.row_error is null and table_entries.has_text_column and not input_rows.is_tombstone as is_review,
    -- An empty cell in a partial row leaves the review's value unchanged.
    not is_review or (
        input_rows.text_key is null
        and not input_rows.is_derived
        and (input_rows.stars is null or (author is null and input_rows.date is null))
    ) as is_partial
from input_rows
inner join table_entries on input_rows.source = table_entries.source
