#!/usr/bin/env bash
#SBATCH --job-name=beamsift-merge
#SBATCH --requeue
#SBATCH --open-mode=append
# Joins the shards, for submit. It fails, and names them, if any is missing or unfinished.
set -euo pipefail
folders=()
for ((shard = 0; shard < $1; ++shard)); do folders+=("$2/shard-$shard"); done
exec "${BEAMSIFT:-beamsift}" merge --out "$2/merged" -- "${folders[@]}"
