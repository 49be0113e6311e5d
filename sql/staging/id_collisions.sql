-- One row per row whose given id is shared by rows that disagree, with the id of the review that it belongs to.
-- The first review keeps the id. Each different review gets a suffix that is derived from its first version.
with recurring_ids as (
    select
        base_id,
        min(hash(text_key, item_key, author, date)) != max(hash(text_key, item_key, author, date)) as is_ambiguous
    from row_keys
    where row_error is null and not is_derived
    group by base_id
    having count(*) filter (where is_review or is_tombstone) > 1
),

recurring_rows as (
    select
        row_keys.*,
        recurring_ids.is_ambiguous
    from row_keys
    inner join recurring_ids on row_keys.base_id = recurring_ids.base_id
    where row_keys.row_error is null and not row_keys.is_derived
),

ambiguous_rows as (
    select
        *,
        get_value_key(author) as user_key
    from recurring_rows
    where is_ambiguous
),

ordered_rows as (
    select
        *,
        {
            'source': source, 'text_key': text_key, 'item_key': item_key, 'user_key': user_key, 'date': date,
            'approved': approved
        } as identity_keys,
        row_number() over arrivals as arrival_index,
        first_value(identity_keys) over arrivals as first_keys,
        lag(identity_keys, 1, identity_keys) over arrivals as previous_keys
    from ambiguous_rows
    window arrivals as (
        partition by base_id
        order by compacted_id nulls last, not is_review, precedence, updated_at, date, text_key, position
    )
),

changed_texts as (
    select
        source,
        count(*) as changed_count
    from ordered_rows
    where text_key != first_keys['text_key']
    group by source
    having count(*) >= 3
),

-- A table whose ids count its rows, and that has another text for most of the ids that it shares.
renumbered_tables as (
    select recurring_rows.source
    from recurring_rows
    inner join changed_texts on recurring_rows.source = changed_texts.source
    inner join sources on recurring_rows.source = sources.source
    group by recurring_rows.source, changed_texts.changed_count, sources.input_row_count
    having
        2 * changed_texts.changed_count > count(*)
        and bool_and(
            coalesce(
                try_cast(regexp_extract(recurring_rows.base_id, '^\D*(\d+)$', 1) as bigint), sources.input_row_count + 1
            )
            <= sources.input_row_count
        )
),

compared_rows as (
    select
        *,
        source in (select renumbered_tables.source from renumbered_tables) as is_renumbered,
        list_transform(
            [first_keys, previous_keys],
            lambda other: {
                'text': is_review and text_key is distinct from other['text_key'],
                'item': coalesce(item_key != other['item_key'], false),
                'user': coalesce(user_key != other['user_key'], false),
                'date': coalesce(date != other['date'], false),
                'is_same_user': coalesce(user_key = other['user_key'], false),
                -- Nothing orders two such rows, so neither can be an edit of the other.
                'is_unordered': source = other['source'] and updated_at is null and other['text_key'] is not null
                and coalesce(approved, true) and coalesce(other['approved'], true)
            }
        ) as differences
    from ordered_rows
),

classified_rows as (
    select
        *,
        -- An edit changes the text, and possibly the date. Two other differences make a different review.
        list_transform(
            differences,
            lambda difference: (
                cast(difference['text'] as integer) + cast(difference['item'] as integer)
                + cast(difference['user'] as integer)
                + cast(difference['date'] and not difference['is_same_user'] and updated_at is null as integer) >= 2
            )
            or (
                difference['text'] and not is_partial and (
                    (is_renumbered and (difference['date'] or not difference['is_same_user']))
                    or (difference['is_unordered'] and not difference['is_same_user'])
                )
            )
        ) as conflicts
    from compared_rows
),

labelled_rows as (
    select
        *,
        case
            when compacted_id is not null then compacted_id
            when not conflicts[1] then base_id
            -- An unbroken chain of edits leads back to the first review.
            when not bool_or(conflicts[1] and conflicts[2]) over (partition by base_id order by arrival_index)
                then base_id
            else get_suffixed_id(base_id, item_key, user_key, date, text_key)
        end as own_id
    from classified_rows
)

select
    position,
    case
        when compacted_id is not null then compacted_id
        when is_partial and user_key is null and item_key is not null and own_id = base_id
            then first_value(own_id) over (partition by base_id, item_key order by arrival_index)
        when is_renumbered or (user_key is null and date is null) or differences[1]['is_unordered']
            then
                first_value(own_id)
                    over (partition by base_id, item_key, user_key, date, text_key order by arrival_index)
        else
            first_value(own_id)
                over (partition by base_id, item_key, user_key, if(user_key is null, date, null) order by arrival_index)
    end as review_id
from labelled_rows
