-- L is a letter of a script that puts spaces between words, so that a Chinese sentence around an address stays.
create macro redact_emails(cell) as (
    regexp_replace(
        cell,
        replace('[L\d._%+-]*[L\d]@[L\d-]+(\.[L\d-]+)*\.[L][L]+', 'L', 'A-Za-z\x{c0}-\x{dff}\x{1e00}-\x{1fff}'),
        '[e-mail]',
        'g'
    )
)
