"""Finding, planning and reading the input.

A document goes from its file to its shard through these modules, in this order:

    listing.py   `list_corpus` turns the inputs into sources: the data files, sorted.
    plan.py      `plan_units` cuts large sources into spans and packs small ones, making units of about equal size.
    scan.py      `Scan` gives each unit to a worker, which takes the next three steps.
    reading.py   `read_span` tells a source's format, whose reader yields chunks of whole records. The formats are
                 listed in formats/table.py, and those that are text share streams/.
    blocks.py    `cut_blocks` groups a unit's chunks into blocks.
    batches.py   `parse_chunks` parses a block's chunks into batches of documents, and counts every record in the
                 books (books.py).

The scan then calls a function with the block's batches. That of `encode`, in the package encoding, writes them as
one shard.

Listing and planning look only at names and sizes, and import no kernel.
"""
