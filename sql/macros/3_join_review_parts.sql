create macro join_review_parts(liked, disliked) as (
    concat_ws(chr(10) || chr(10), trim(strip_placeholder(liked)), trim(strip_placeholder(disliked)))
)
