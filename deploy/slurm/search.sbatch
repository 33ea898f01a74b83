#!/usr/bin/env bash
#SBATCH --job-name=beamsift-search
#SBATCH --requeue
#SBATCH --open-mode=append
# One shard, for submit. If it is requeued, it skips the observations that it has finished.
set -euo pipefail
exec "${BEAMSIFT:-beamsift}" search --shard "$SLURM_ARRAY_TASK_ID/$1" --out "$2/shard-$SLURM_ARRAY_TASK_ID" "${@:3}" >/dev/null
