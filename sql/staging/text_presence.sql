-- One row: whether any review has text, and whether any table of reviews has rows.
select
    exists(
        select 1 from staged_reviews
        where staged_reviews.text_key is not null
    ) as has_text,
    exists(
        select 1 from sources
        where sources.table_type = 'reviews' and sources.input_row_count > 0
    ) as has_rows
