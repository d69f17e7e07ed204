"""The one reader and the one writer of files.

`formats.open_table` turns bytes into rows of text cells, and knows nothing of ratings.
`ratings.open_ratings` turns those cells into ratings, and `catalogue.open_catalogue` into items.
Both find the header with `header.find_head`, match names with `columns.match_columns`, and keep the rows that
`where.RowFilter` passes. Nothing here knows the store or HTTP.
`writer.write_table` goes the other way.
"""
