-- Only formatting tags go: "<3" and "a < b" are the author's text.
create macro strip_html(cell) as (
    regexp_replace(
        regexp_replace(cell, '(?i)<br\s*/?>|</(p|div|li)>|\r\n?', chr(10), 'g'),
        '(?i)</?(a|b|i|u|p|em|strong|span|div|ul|ol|li|img|input|h[1-6])(\s+[a-z-]+=[^<>]*)?\s*/?>|\x00',
        '',
        'g'
    )
)
