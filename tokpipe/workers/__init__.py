"""Running tasks on local processes or on a Ray cluster, within the machine's limits."""
