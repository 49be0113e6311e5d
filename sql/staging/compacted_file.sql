-- One row per review id in the absorbed files. An id without a current review is a tombstone: it keeps the hashes
-- and the moderation status, so that a later file is merged as it would have been before compaction.
with absorbed_ids as (
    select
        rows_with_ids.review_id,
        arg_max(rows_with_ids.position, (rows_with_ids.is_review, rows_with_ids.precedence)) as position
    from rows_with_ids
    inner join table_entries on rows_with_ids.source = table_entries.source
    where rows_with_ids.row_error is null
    group by rows_with_ids.review_id
    -- The compacted file becomes the last snapshot, so it must then hold every review.
    having $is_snapshot_mode or bool_or(table_entries.source_id is not null)
),

absorbed_entries as (
    select
        review_entries.review_id,
        list(distinct review_entries.entry_id) as entry_ids
    from review_entries
    inner join log_entries on review_entries.entry_id = log_entries.entry_id
    where log_entries.source_id is not null and not log_entries.is_compacted
    group by review_entries.review_id
),

states as (
    select
        absorbed_ids.review_id,
        coalesce(latest_versions.position, absorbed_ids.position) as position,
        latest_versions.approved,
        latest_versions.updated_at,
        absorbed_entries.entry_ids,
        absorbed_ids.review_id not in (select accepted_reviews.review_id from accepted_reviews) as is_tombstone
    from absorbed_ids
    left join latest_versions on absorbed_ids.review_id = latest_versions.review_id
    left join absorbed_entries on absorbed_ids.review_id = absorbed_entries.review_id
),

down_votes as (
    select
        review_id,
        unhelpful_votes
    from accepted_rows
    where unhelpful_votes is not null
),

keyed_states as (
    select
        states.*,
        row_keys.base_id,
        row_keys.is_derived,
        row_keys.author,
        row_keys.item_key
    from states
    inner join row_keys on states.position = row_keys.position
    -- Of an id that never had a review, only a rejection is worth keeping.
    where not states.is_tombstone or states.entry_ids is not null or not states.approved
)

select
    current_reviews.*,
    down_votes.unhelpful_votes,
    keyed_states.approved,
    keyed_states.updated_at,
    keyed_states.base_id,
    keyed_states.is_derived,
    keyed_states.entry_ids,
    keyed_states.is_tombstone,
    keyed_states.item_key is not null as has_item_column,
    items.attributes as item_attributes,
    items.checkins as item_checkins,
    users.friends as user_friends,
    users.fans as user_fans,
    users.compliments as user_compliments,
    users.review_count as user_profile_review_count
from current_reviews
inner join keyed_states on current_reviews.review_id = keyed_states.review_id
left join down_votes on current_reviews.review_id = down_votes.review_id
inner join items on current_reviews.item_id = items.item_id
left join users on current_reviews.user_id = users.user_id
union all by name
select
    keyed_states.review_id,
    input_rows.item_id,
    concat(chr(31), get_value_key(keyed_states.author)) as user_id,
    input_rows.date,
    input_rows.stars,
    input_rows.helpful_votes,
    input_rows.total_votes,
    input_rows.text_key,
    keyed_states.approved,
    keyed_states.updated_at,
    keyed_states.base_id,
    keyed_states.is_derived,
    keyed_states.entry_ids,
    keyed_states.is_tombstone,
    keyed_states.item_key is not null as has_item_column
from input_rows
inner join keyed_states on input_rows.position = keyed_states.position
where keyed_states.is_tombstone
