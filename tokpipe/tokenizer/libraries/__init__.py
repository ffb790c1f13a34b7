"""Other libraries' tokenizers, for what the kernels cannot run. Each is an extra."""
