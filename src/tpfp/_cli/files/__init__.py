"""One reader per format, each giving a header and batches of cells. None interprets a value."""
