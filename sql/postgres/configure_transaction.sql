-- Makes the text form of values independent of the server's and the role's defaults.
select
    set_config('timezone', 'UTC', true) as time_zone,
    set_config('datestyle', 'ISO', true) as date_style,
    set_config('extra_float_digits', '1', true) as float_digits,
    set_config('lock_timeout', '60s', true) as lock_timeout,
    set_config('statement_timeout', $timeout, true) as statement_timeout
