#!/usr/bin/env bash
# Runs this attempt again by hand. No limit is enforced, and no output is moved aside first.
cd /project || exit
export ALLOT_RUN_DIR=/project/run
export item=3
export ALLOT_ATTEMPT=1
export ALLOT_CPUS=1
export ALLOT_GPUS=0
set -e -o pipefail # The command follows.
until [ -e go ]; do sleep 0.1; done; echo "ending with $item" >&2; exit $item
