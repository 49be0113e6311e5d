create macro rescale_rating(rating, max_rating) as (if(rating > 0, greatest(1, rating * 5 / max_rating), rating))
