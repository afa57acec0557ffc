#!/usr/bin/env bash
# Runs this attempt again by hand. No limit is enforced, and no output is moved aside first.
cd '/data/project' || exit
export ALLOT_ATTEMPT=1
export ALLOT_CPUS=1
export ALLOT_GPUS=0
set -e -o pipefail # The command follows.
sleep 20
