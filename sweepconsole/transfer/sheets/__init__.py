"""Read CSV files and workbooks, in the variants that spreadsheets save, and write CSV.

`sheet.Sheet` gives a file's typed rows through a mapping, for any list of columns. `records` builds
our records from those.
"""
