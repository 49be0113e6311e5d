-- Booking.com and others fill in the part of a review that the author left empty.
create macro strip_placeholder(cell) as (
    case
        when not (is_blank(cell) or regexp_full_match(cell, '(?i)\s*(no (positive|negative))?\s*')) then cell
    end
)
