insert into $table (dataset, release, model, published_at, delivered_at)
values ($dataset, $release, $model, $published_at, clock_timestamp())
on conflict (dataset) do update
    set
        release = excluded.release,
        model = excluded.model,
        published_at = excluded.published_at,
        delivered_at = excluded.delivered_at
