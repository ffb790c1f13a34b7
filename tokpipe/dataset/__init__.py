"""The dataset folder: shards, their manifest, and reading and checking them."""
