-- One row per review and exclusion or erasure that matches any of its versions.
with id_exclusions as (
    select
        reason,
        parse_id(normalize_string(value)) as review_id
    from exclusions
    where kind = 'review_id'
),

key_exclusions as (
    select
        reason,
        if(kind = 'user_id', md5_number_lower(parse_id(normalize_string(value))), try_cast(value as ubigint))
            as excluded_key
    from exclusions
    where kind != 'review_id'
),

-- MD5 is slow, so each distinct author is hashed once, and only if there is a key to match.
excluded_authors as (
    select
        authors.author,
        key_exclusions.*
    from (
        select distinct author
        from row_keys
        where exists (select 1 from key_exclusions)
    ) as authors
    inner join key_exclusions on get_value_key(authors.author) = key_exclusions.excluded_key
)

select
    rows_with_ids.review_id,
    id_exclusions.reason,
    id_exclusions.review_id as matched_value
from rows_with_ids
inner join id_exclusions on rows_with_ids.review_id = id_exclusions.review_id
union
-- Settings may name the id that an edited or colliding review has in its file. An erasure names one review exactly.
select
    rows_with_ids.review_id,
    id_exclusions.reason,
    id_exclusions.review_id as matched_value
from rows_with_ids
inner join id_exclusions on rows_with_ids.base_id = id_exclusions.review_id
where id_exclusions.reason != 'erased' or (rows_with_ids.is_derived and rows_with_ids.author is not null)
union
-- A suffixed id loses its suffix when the first review with that id leaves the files.
select
    rows_with_ids.review_id,
    id_exclusions.reason,
    id_exclusions.review_id as matched_value
from rows_with_ids
inner join id_exclusions on rows_with_ids.base_id = left(id_exclusions.review_id, -9)
where
    id_exclusions.review_id = get_suffixed_id(
        rows_with_ids.base_id, rows_with_ids.item_key, get_value_key(rows_with_ids.author), rows_with_ids.date,
        rows_with_ids.text_key
    )
union
select
    rows_with_ids.review_id,
    excluded_authors.reason,
    cast(excluded_authors.excluded_key as varchar) as matched_value
from rows_with_ids
inner join excluded_authors on rows_with_ids.author = excluded_authors.author
union
select
    rows_with_ids.review_id,
    key_exclusions.reason,
    cast(key_exclusions.excluded_key as varchar) as matched_value
from rows_with_ids
inner join key_exclusions
    on
        get_posting_key(rows_with_ids.item_key, get_value_key(rows_with_ids.author), rows_with_ids.date)
        = key_exclusions.excluded_key
where rows_with_ids.is_derived
