"""Writing Parquet, and reading single pages of ids back."""
