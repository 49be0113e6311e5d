select oid from pg_type
where typcategory = 'A' and oid = any($type_ids::oid[])
