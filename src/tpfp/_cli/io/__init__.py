"""Turn files into batches of columns. The commands use only `dataset`.

`files` opens each file as a source of pages, `reader` converts their cells to arrays, `join`
and `ids` match the rows of several tables, `runs` completes ranked lists, and `dataset` drops the
rows that do not count.
"""
