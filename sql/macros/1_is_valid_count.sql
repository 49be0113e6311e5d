-- A count beyond a signed 32-bit integer is an overflow, such as Steam's 4294967295.
create macro is_valid_count(amount) as (amount between 0 and 2147483646 and amount % 1 = 0)
