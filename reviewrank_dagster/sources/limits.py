"""Bounds on input. Each is well above what the public dumps need."""

TEXT_CHARACTERS = 2_000_000
CSV_ROW_BYTES = 4 * 2**20
JSON_RECORD_BYTES = 16 * 2**20
# Records are searched for, and a record's fields named, down to this many levels of objects.
JSON_DEPTH = 10
# JSON that wraps its records in an object, and workbooks, are parsed whole.
WHOLE_FILE_BYTES = 512 * 2**20
WORKBOOK_UNPACKED_BYTES = 2 * 2**30
SHEET_CELLS = 100_000_000
ARCHIVE_DEPTH = 4
ARCHIVE_MEMBERS = 500_000
# An archive may unpack to this many times its size, and a small one to the floor.
UNPACKED_RATIO = 100
UNPACKED_FLOOR_BYTES = 256 * 2**20
# The header must be within this many rows of the top.
HEADER_ROWS = 30


def compute_unpacked_limit(packed_bytes: int) -> int:
    return max(UNPACKED_FLOOR_BYTES, UNPACKED_RATIO * packed_bytes)
