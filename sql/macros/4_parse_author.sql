-- A site's placeholder is not a person.
create macro parse_author(cell) as (
    case
        when
            lower(cell) not in (
                'anonymous', 'anonymous user', 'anon', 'guest', 'unknown', 'customer', 'verified buyer', '[deleted]',
                'a google user', 'a tripadvisor member', 'amazon customer', 'kindle customer', 'n/a', 'null', 'nan'
            )
            then parse_id(cell)
    end
)
