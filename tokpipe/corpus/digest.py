"""Content hashes, which tell a file that was touched or copied from one that was changed."""

import xxhash

from tokpipe.corpus.listing import Source


def digest_range(source: Source, start: int, stop: int) -> str:
    digest = xxhash.xxh3_128()
    try:
        with open(source.path, "rb", buffering=0) as file:
            file.seek(start)
            while start < stop and (piece := file.read(min(stop - start, 1 << 20))):
                digest.update(piece)
                start += len(piece)
    except FileNotFoundError:
        source.check_unchanged()
        raise
    return digest.hexdigest()
