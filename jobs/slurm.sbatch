#!/bin/sh
# nightly.toml as a Slurm array. Submit the three steps in turn:
#
#   train=$(sbatch --parsable slurm.sbatch train)
#   parts=$(sbatch --parsable --dependency=afterok:$train --array=0-15 slurm.sbatch part)
#   sbatch --dependency=afterany:$parts slurm.sbatch finish
#
#SBATCH --job-name=tokpipe
#SBATCH --cpus-per-task=16
#SBATCH --mem=32G
#SBATCH --time=4:00:00
#SBATCH --requeue
#SBATCH --signal=B:USR1@60
set -eu
PARTS=16 # not SLURM_ARRAY_TASK_COUNT, which changes when only some tasks are submitted again

case $1 in
train) set -- --train-only ;;
part) set -- --part "$SLURM_ARRAY_TASK_ID/$PARTS" ;;
finish) set -- ;;
*) echo "Give train, part or finish." >&2 && exit 2 ;;
esac
exec /srv/tokpipe/.venv/bin/tokpipe run /srv/tokpipe/nightly.toml --json "$@"
