create macro extract_json_text(document, pointer) as (json_extract_string(try_cast(document as json), pointer))
