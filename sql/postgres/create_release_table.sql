create table $table (
    dataset text primary key,
    release text not null,
    model text not null,
    published_at timestamptz not null,
    delivered_at timestamptz not null
)
