-- From a;b, or from a list as JSON, Python or Postgres writes it.
create macro parse_list(cell) as (
    list_filter(
        [
            list_filter(
                list_transform(
                    coalesce(
                        case when starts_with(cell, '[') then try_cast(try_cast(cell as json) as varchar[]) end,
                        case when starts_with(cell, '[') then try_cast(cell as varchar[]) end,
                        case when cell like '{%}' then split_postgres_array(cell) end,
                        string_split(cell, ';')
                    ),
                    lambda part: trim_whitespace(replace(part, '&amp;', '&'))
                ),
                lambda part: part != ''
            )
        ],
        lambda parts: len(parts) > 0
    )[1]
)
