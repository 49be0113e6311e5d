-- "8/10", "4.0 out of 5 stars", "4,0 von 5 Sternen", "5つ星のうち4.0" and "80%", on a scale up to `max_rating`.
create macro parse_rating_fraction(cell, max_rating) as (
    list_transform(
        [
            regexp_extract(
                regexp_replace(
                    regexp_replace(replace(cell, ',', '.'), '^(\d+)つ星のうち([\d.]+)$', '\2/\1'), ' ?%$', '/100'
                ),
                '(?i)^[^\d-]*(\d+(?:\.\d+)?) ?(?:stars? )?(?:/|(?:out )?of|von|sur|de|su|van) ?([1-9]\d*)(?:\.0)?\D*$',
                ['numerator', 'denominator']
            )
        ],
        lambda fraction: if(
            try_cast(fraction['numerator'] as double) > 0,
            max_rating * greatest(0.2, cast(fraction['numerator'] as double) / cast(fraction['denominator'] as double)),
            try_cast(fraction['numerator'] as double)
        )
    )[1]
)
