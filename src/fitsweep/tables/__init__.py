"""The table reader: converts a file or a data frame to a `Dataset`, or raises `InputError`.

`formats` splits a file into a `RawTable` of cells, `parsing` converts a column's cells to values,
and `schema` assigns the columns their roles and encodes them. `loading` runs these steps for a
file, `frames` for Python objects, and `prediction_input` for the features of a fitted model.
"""
