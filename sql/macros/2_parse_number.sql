-- Also with a currency sign or in full-width digits.
create macro parse_number(cell) as (
    coalesce(
        try_cast(cell as double),
        list_transform(
            [translate(regexp_replace(cell, '\pZ*\p{Sc}\pZ*', ''), '０１２３４５６７８９．', '0123456789.')],
            lambda digits: parse_localized_number(digits)
        )[1]
    )
)
