-- {Kitchen,"Pots, Pans",NULL}
create macro split_postgres_array(cell) as (
    list_transform(
        list_filter(regexp_extract_all(cell, '"(?:[^"\\]|\\.)*"|[^,{}"]+'), lambda element: element != 'NULL'),
        lambda element: regexp_replace(regexp_replace(element, '^"|"$', '', 'g'), '\\(.)', '\1', 'g')
    )
)
