"""One reader per format, each giving a header and pages of cells. None interprets a value."""
