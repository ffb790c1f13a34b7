"""Drawing the sample that a model is trained on, and counting its words."""
