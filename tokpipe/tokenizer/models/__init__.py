"""Models, which turn each pre-token into ids."""
