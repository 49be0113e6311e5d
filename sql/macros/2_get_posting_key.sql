-- Identifies a review without an id across edits of its text. Null without an author and a time of day.
create macro get_posting_key(item_key, user_key, posted_at) as (
    case
        when epoch_us(posted_at) % 86400000000 != 0
            then md5_number_lower(item_key || chr(31) || user_key || chr(31) || epoch_us(posted_at))
    end
)
