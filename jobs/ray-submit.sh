#!/bin/sh
# Run nightly.toml on a Ray cluster whose nodes all have tokpipe[ray] and see /srv/tokpipe.
# Its argument is the address of the cluster's job server. Ray tells the job where the cluster is.
exec ray job submit --address "${1:-http://127.0.0.1:8265}" -- \
    tokpipe run /srv/tokpipe/nightly.toml --executor ray --log-format json
