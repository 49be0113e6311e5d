create macro is_valid_rating(rating) as (rating between 1 and 5)
