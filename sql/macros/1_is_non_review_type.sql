create macro is_non_review_type(cell) as (
    regexp_full_match(
        lower(cell),
        '(.*[ _-])?(question|answer|reply|response|note|pingback|trackback|error)s?|ordernote|q(&|n|and)?a'
        || '|webhook_delivery|action_log'
    )
)
