"""Reads events from files: CSV, TSV, JSON, JSON Lines, Parquet, Excel and plain text."""
