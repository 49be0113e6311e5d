-- Trimmed, with accents composed, and null when empty. Most cells are short ASCII and are not copied.
create macro normalize_string(cell) as (
    case
        when cell = '' then null
        when regexp_matches(cell, '^[!-~]([ -~]*[!-~])?$') then cell
        else nullif(nfc_normalize(trim_whitespace(replace(cell, chr(0), ''))), '')
    end
)
