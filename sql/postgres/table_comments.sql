-- One row per existing relation of these names, whatever its kind.
select
    pg_class.relname,
    obj_description(pg_class.oid, 'pg_class') as table_comment
from pg_class
inner join pg_namespace on pg_class.relnamespace = pg_namespace.oid
where pg_namespace.nspname = $schema and pg_class.relname = any($names)
