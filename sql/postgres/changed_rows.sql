select $columns
from ($query) as source_row
where $is_snapshot or $version_hash = any($versions::bigint[])
