-- Few texts hold markup or an address, and looking for one byte costs far less than a pattern.
create macro clean_text(cell) as (
    case
        when
            contains(cell, '<') or contains(cell, '@') or contains(cell, chr(13)) or contains(cell, chr(0))
            or contains(cell, chr(160)) or (contains(cell, '&') and regexp_matches(cell, '&#?[A-Za-z0-9]+;'))
            then null_if_empty(
                nfc_normalize(trim_whitespace(redact_emails(replace(decode_entities(strip_html(cell)), chr(160), ' '))))
            )
        when cell = '' or regexp_matches(cell, '^[\s\xa0\x{feff}]') or regexp_matches(cell, '[\s\xa0\x{feff}]$')
            then null_if_empty(trim_whitespace(normalize_nfc(cell)))
        else normalize_nfc(cell)
    end
)
