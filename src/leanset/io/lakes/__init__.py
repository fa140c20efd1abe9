"""Delta and Iceberg tables, whose folders also hold rows that were deleted."""
