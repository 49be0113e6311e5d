-- An id that holds an address is replaced by a hash, which still tells one author from another.
create macro parse_id(cell) as (
    case
        when not (contains(cell, '.') or contains(cell, ':')) then cell
        when redact_addresses(cell) = cell then cell
        else 'hidden-' || left(sha256(lower(cell)), 16)
    end
)
