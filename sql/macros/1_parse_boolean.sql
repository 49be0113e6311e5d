create macro parse_boolean(cell) as (
    case
        when
            lower(cell) in (
                'true', 't', 'yes', 'y', '1', '1.0', 'recommended', 'verified', 'verified purchase', 'verified buyer'
            )
            then true
        when lower(cell) in ('false', 'f', 'no', 'n', '0', '0.0', 'not recommended', 'unverified', 'not verified')
            then false
    end
)
