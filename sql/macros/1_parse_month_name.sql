-- The English abbreviation of the month named in `phrase`, which is lowercase and has no accents.
create macro parse_month_name(phrase) as (
    case
        when regexp_matches(phrase, '\b(enero|gennaio)\b') then 'jan'
        when regexp_matches(phrase, '\b(fevrier|fevereiro|fevr?)\b') then 'feb'
        when regexp_matches(phrase, '\bmaart\b') then 'mar'
        when regexp_matches(phrase, '\b(avril|abril|avr|abr)\b') then 'apr'
        when regexp_matches(phrase, '\b(mai|maio|maggio|mei)\b') then 'may'
        when regexp_matches(phrase, '\b(juin|giugno)\b') then 'jun'
        when regexp_matches(phrase, '\b(juillet|juil|luglio)\b') then 'jul'
        when regexp_matches(phrase, '\b(aout|agosto)\b') then 'aug'
        when regexp_matches(phrase, '\b(settembre|setembro)\b') then 'sep'
        when regexp_matches(phrase, '\b(oktober|okt|ottobre|outubro)\b') then 'oct'
        when regexp_matches(phrase, '\b(dezember|dez|dezembro|diciembre|dicembre|dic)\b') then 'dec'
        else regexp_extract(phrase, '\b(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\b', 1)
    end
)
