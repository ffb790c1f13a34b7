"""Finding, planning and reading the input."""
