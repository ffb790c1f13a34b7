"""The keys that BPE adds to training.json. Each has a list, with a number for each merge that the run learned."""

MERGE_COUNTS = "merge_counts"  # how often the pair occurred
MERGE_SAVINGS = "merge_savings"  # how many tokens the merge saved
