"""The largest input that the command takes. Each is above real use, and stated in docs/cli.md."""

LINE_LIMIT = 16_000_000  # characters
QUOTED_LINES_LIMIT = 1_000_000  # how far a closing quote is looked for
COLUMN_LIMIT = 1_000_000
NUMBER_LIMIT = 1_000  # characters; the time to read an integer grows with their square
NAME_LIMIT = 32_767  # characters of a class or a group: all that a cell of Excel holds
EMPTY_ROW_LIMIT, EMPTY_ROWS_A_ROW = 2_000_000, 10  # a file is refused when it passes both
SHEET_ROW_LIMIT = 1_048_576  # Excel's own
PART_LIMIT, PACKING_LIMIT = 16_000_000, 200  # a workbook's part: its bytes, and its compression
