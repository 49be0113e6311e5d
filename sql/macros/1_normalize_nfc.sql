-- Accents as one character each, as macOS saves them apart. Normalizing is slow, and few texts need it.
create macro normalize_nfc(cell) as (
    case
        when strlen(cell) = length(cell) then cell
        when regexp_matches(cell, '[\p{Mn}\x{1161}-\x{1175}]') then nfc_normalize(cell)
        else cell
    end
)
