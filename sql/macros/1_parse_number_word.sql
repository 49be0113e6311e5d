-- The English number from zero to ten that `cell` starts with.
create macro parse_number_word(cell) as (
    list_position(
        ['zero', 'one', 'two', 'three', 'four', 'five', 'six', 'seven', 'eight', 'nine', 'ten'],
        regexp_extract(lower(cell), '^[a-z]+')
    ) - 1
)
