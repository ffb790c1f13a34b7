"""The encode verb. A document gets from its file to its shard through these modules, in this order:

1. verb.py runs the steps below. recipe.py says what the dataset is to be.
2. plan.py cuts the sources into units, and keeps what earlier runs did of them. It asks changes.py which sources have
   changed, and safeguards.py whether going on would lose anything. Under `--part`, parts.py picks some of the units.
3. dispatch.py has workers scan the units that are not done. A scan reads a unit's records, cuts them into blocks, and
   parses each block into batches of documents.
4. block.py, in a worker, encodes one block's documents and writes them as a shard. dispatch.py then notes a receipt.
5. publish.py writes the tokenizer, the report and, last, the manifest that lists the shards.
"""
