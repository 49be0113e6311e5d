create macro is_valid_amount(amount) as (amount between 0 and 1e12)
