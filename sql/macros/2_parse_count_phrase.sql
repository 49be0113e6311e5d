-- A count as sites print it, in lowercase: "4 likes", "one person found this helpful", "helpful (3)", "1.2k".
create macro parse_count_phrase(phrase) as (
    case
        when regexp_matches(phrase, '^\d+([.,]\d)? ?k\b')
            then round(1000 * cast(replace(regexp_extract(phrase, '^[\d.,]+'), ',', '.') as double))
        when regexp_matches(phrase, '^(an? |eine |une |un[ao]? |uma |één )(person|pesso|kund|client|utente)') then 1
        when regexp_full_match(phrase, '(helpful|useful|like)\??|no (\w+ )?(ratings|votes|likes|one).*|be the first.*')
            then 0
        when regexp_full_match(phrase, '[a-z]+( (person|people|like|vote).*)?') then parse_number_word(phrase)
        when
            regexp_matches(phrase, 'helpful|useful|like|vote|people|person|thumb|hilfreich|[uú]til|nuttig|役に立|有用|👍')
            then try_cast(
                regexp_replace(regexp_extract(phrase, '^[^\d-]*(\d+(?:[,.\pZ]\d{3})*)', 1), '\D', '', 'g') as double
            )
    end
)
