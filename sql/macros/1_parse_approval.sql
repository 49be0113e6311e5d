-- Only a known word excludes a review. row_filters.py tests samples with this pattern.
create macro parse_approval(cell) as (
    not regexp_full_match(
        lower(cell),
        'false|f|no|n|0(\.0)?|(not.?|un|dis)(approved|published)|pending.*|awaiting.*|(post-)?trash(ed)?|spam|junk|'
        || '(on.?)?hold|rejected|declined|denied|hidden|deleted|removed|escalated|draft|private|inactive|disabled|'
        || 'archived|blocked|banned|suppressed|(in|under).?(review|moderation)|unmoderated'
    )
)
