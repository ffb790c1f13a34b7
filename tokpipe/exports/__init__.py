"""The export and trace verbs."""
