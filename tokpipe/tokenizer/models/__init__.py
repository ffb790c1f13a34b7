"""The models that the kernels run."""
