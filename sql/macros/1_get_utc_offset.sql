-- A zone's name that is not here stays as it is, and makes the date unreadable.
create macro get_utc_offset(zone_name) as (
    case
        when zone_name = 'cest' then '+02'
        when zone_name in ('cet', 'bst') then '+01'
        when zone_name = 'edt' then '-04'
        when zone_name in ('est', 'cdt') then '-05'
        when zone_name in ('cst', 'mdt') then '-06'
        when zone_name in ('mst', 'pdt') then '-07'
        when zone_name = 'pst' then '-08'
        else zone_name
    end
)
