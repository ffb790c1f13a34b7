"""The encode verb."""
