"""Writing Parquet whose bulk is lists of small integers, and reading single pages of those lists back."""
