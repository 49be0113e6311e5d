-- One row per reviewed item. Item tables take precedence over reviews, and later tables over earlier ones.
with review_items as (
    select
        item_id,
        arg_max(item_name, (precedence, item_name)) as item_name,
        arg_max(city, (precedence, city)) as city,
        arg_max(categories, (precedence, categories)) as categories,
        arg_max(item_price, (precedence, item_price)) as item_price
    from accepted_rows
    group by item_id
),

-- A file may give an item's check-ins in many rows.
by_file as (
    select
        source,
        item_id,
        max(item_name) as item_name,
        max(city) as city,
        max(categories) as categories,
        max(item_price) as item_price,
        max(attributes) as attributes,
        cast(sum(checkins) as bigint) as checkins
    from staged_items
    where row_error is null and item_id in (select review_items.item_id from review_items)
    group by source, item_id
    union all by name
    select distinct
        source,
        item_id,
        item_attributes as attributes,
        item_checkins as checkins
    from compacted_rows
),

catalog_items as (
    select
        item_id,
        arg_max(item_name, source) as item_name,
        arg_max(city, source) as city,
        arg_max(categories, source) as categories,
        arg_max(item_price, source) as item_price,
        arg_max(attributes, source) as attributes,
        arg_max(checkins, source) as checkins
    from by_file
    group by item_id
)

select
    review_items.item_id,
    coalesce(catalog_items.item_name, review_items.item_name) as item_name,
    coalesce(catalog_items.city, review_items.city) as city,
    coalesce(catalog_items.categories, review_items.categories) as categories,
    coalesce(catalog_items.item_price, review_items.item_price) as item_price,
    catalog_items.attributes,
    coalesce(
        catalog_items.checkins,
        case when $has_checkins or (select count(compacted_rows.item_checkins) > 0 from compacted_rows) then 0 end
    ) as checkins
from review_items
left join catalog_items on review_items.item_id = catalog_items.item_id
