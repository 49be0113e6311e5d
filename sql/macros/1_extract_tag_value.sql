create macro extract_tag_value(block, tag) as (
    split_part(split_part(block, chr(10) || '<' || tag || '>', 2), chr(10), 1)
)
