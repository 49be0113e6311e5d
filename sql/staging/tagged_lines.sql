-- One row per review in TripAdvisor's tagged-line files.
with hotels as (
    select
        file_index,
        string_split(chr(10) || content, chr(10) || '<Author>') as blocks
    from read_text(getvariable('paths'))
),

blocks as (
    select
        file_index,
        extract_tag_value(blocks[1], 'URL') as url,
        extract_tag_value(blocks[1], 'Avg. Price') as price,
        unnest(blocks[2:]) as block
    from hotels
),

-- The short tags follow the text, and are looked up without scanning it again.
parts as (
    select
        *,
        split_part(block, chr(10) || '<Date>', 2) as tail
    from blocks
)

select
    file_index,
    url,
    price,
    split_part(block, chr(10), 1) as author,
    extract_tag_value(block, 'Content') as content,
    split_part(tail, chr(10), 1) as date,
    extract_tag_value(tail, 'No. Reader') as readers,
    extract_tag_value(tail, 'No. Helpful') as helpful,
    extract_tag_value(tail, 'Overall') as overall,
    extract_tag_value(tail, 'Value') as value,
    extract_tag_value(tail, 'Rooms') as rooms,
    extract_tag_value(tail, 'Location') as location,
    extract_tag_value(tail, 'Cleanliness') as cleanliness,
    extract_tag_value(tail, 'Check in / front desk') as front_desk,
    extract_tag_value(tail, 'Service') as service,
    extract_tag_value(tail, 'Business service') as business_service
from parts
