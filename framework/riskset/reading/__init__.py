"""The one reader of users' files: CSV, TSV, Parquet, xlsx and standard input, as people really save them."""
