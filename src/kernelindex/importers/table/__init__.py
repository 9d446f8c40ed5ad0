"""Imports a table of results, whichever way round it is written.

`pages` finds a file's tables, and `grid` the header and rows of one. `roles` says what each column seems to hold,
and `columns` settles that, with `questions` for the user where it is in doubt. `entries` makes an entry of each figure,
and `importer` a run of each entry.
"""
