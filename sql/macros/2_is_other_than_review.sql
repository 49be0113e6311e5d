-- For a type column that marks reviews as such. A review with an attachment may have a type of its own.
create macro is_other_than_review(cell) as (
    is_non_review_type(cell) or not regexp_matches(lower(cell), 'review|rating|testimonial|photo|image|video|verified')
)
