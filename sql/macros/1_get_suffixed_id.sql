-- The id of a review whose given id belongs to an earlier, different review.
create macro get_suffixed_id(base_id, item_key, user_key, posted_at, text_key) as (
    base_id || '~' || left(md5(concat_ws(' ', item_key, user_key, epoch_us(posted_at), text_key)), 8)
)
