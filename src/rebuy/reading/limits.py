"""Bounds on input, far above real use, so that a wrong or hostile file is refused quickly."""

COLUMNS = 5_000
FIELD_CHARACTERS = 16 << 20  # Tmall's format 2 holds a pair's whole history in one field
ID_CHARACTERS = 1_000
UNPACKED_BYTES = 64 << 30
PACKING_RATIO = 500  # applies past PACKING_RATIO_FROM; real logs pack 5 to 30 times
PACKING_RATIO_FROM = 256 << 20
WORKBOOK_BYTES = 2 << 30
SHEET_CELLS = 20_000_000  # up to the furthest filled cell, unless a fifth of them are filled
ARCHIVE_MEMBERS = 10_000
UNREADABLE_SHARE = 0.01
