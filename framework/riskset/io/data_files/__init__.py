"""The one reader of users' data files, as people and registries really save them.

`formats` turns a file into `Cells`, through `delimited`, `workbook`, `parquet` or `statistical`. A `Sheet` finds
columns by name. `labels`, `predictors`, `dates`, `events`, `follow_up` and `bounds` each read one kind of column.
`study` puts them together for a fit, and `inputs` for a prediction.
"""
