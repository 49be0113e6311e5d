select 1 from $table
where dataset = $dataset and release = $release and published_at = $published_at
