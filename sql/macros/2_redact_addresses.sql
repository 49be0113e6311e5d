-- Without e-mail and IP addresses. Not for prose, where 1.2.0.4 is a version.
create macro redact_addresses(cell) as (
    regexp_replace(
        redact_emails(cell),
        '(?i)\b\d{1,3}(\.\d{1,3}){3}\b|\b([\da-f]{1,4}:){7}[\da-f]{1,4}\b|\b([\da-f]{1,4}:)+(:[\da-f]{1,4})+\b',
        '[IP address]',
        'g'
    )
)
