"""File formats: locate a table in a text, workbook or Parquet file and split it into cells."""
