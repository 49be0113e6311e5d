-- One row per element of the parameter, in order, cleaned as ingestion cleans a review's title and text.
with cleaned as (
    select clean_text(cells.cell) as text
    from unnest($cells::varchar[]) as cells (cell)
)

select
    text,
    md5_number_lower(text) as text_key
from cleaned
