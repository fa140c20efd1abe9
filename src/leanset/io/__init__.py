"""Finding, reading and writing tables: files, formats and data frames."""
