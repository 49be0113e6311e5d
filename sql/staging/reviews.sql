-- One row per review. The text streams past the narrow tables, and is never held in memory.
select
    accepted_rows.* exclude (item_name, city, categories, item_price),  -- noqa: RF02
    items.item_name,
    items.city,
    items.categories,
    items.item_price
from accepted_rows
inner join items on accepted_rows.item_id = items.item_id
