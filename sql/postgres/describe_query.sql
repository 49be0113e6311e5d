-- No rows: only the columns of a source's query.
select source_row.* from ($query) as source_row limit 0 -- noqa: AM04, AM09
