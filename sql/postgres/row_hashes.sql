-- One row per row of a source's query. Only recent rows are read whole; without a cursor value every row is recent.
select
    hashtextextended($key::text, 0) as key_hash,
    $version_hash as version_hash,
    case when $cursor is null or $is_recent then hashtextextended(source_row::text, 0) end as row_hash
from ($query) as source_row
