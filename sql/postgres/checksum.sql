-- Changes when a row is inserted, deleted or updated, and does not depend on the order of the rows.
with row_hashes as (
    $hashes
)

select concat_ws(':', count(*), sum(version_hash), sum(row_hash)) as checksum
from row_hashes
