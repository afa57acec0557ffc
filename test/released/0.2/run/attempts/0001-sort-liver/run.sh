#!/usr/bin/env bash
# Runs this attempt again by hand. No limit is enforced, and no output is moved aside first.
cd /project || exit
export ALLOT_RUN_DIR=/project/run
export chantillon=liver
export echantillon=liver
export reads=reads.txt
export ALLOT_ATTEMPT=1
export ALLOT_CPUS=1
export ALLOT_GPUS=0
export ALLOT_NODES=node0
set -e -o pipefail # The command follows.
mkdir -p out
echo "sort $echantillon" | tee "out/$echantillon.txt" >> log
