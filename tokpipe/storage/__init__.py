"""Files on a disk or in an object store: where they are, who may write them, and how they are compressed."""
