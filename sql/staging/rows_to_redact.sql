-- One row per staged row of a withdrawn review that is not yet redacted, with the values that replace its own.
select
    staged_files.path,
    rows_with_ids.position - staged_files.first_position as row_index,
    case when rows_with_ids.is_derived then chr(31) || rows_with_ids.base_id else rows_with_ids.base_id end
        as review_id,
    concat(chr(31), get_value_key(rows_with_ids.author)) as user_id,
    chr(31) || rows_with_ids.title_key as title
from rows_with_ids
inner join withdrawn_reviews on rows_with_ids.review_id = withdrawn_reviews.review_id
asof inner join staged_files on rows_with_ids.position >= staged_files.first_position
where not rows_with_ids.is_redacted
