#!/usr/bin/env bash
# Runs this attempt again by hand. No limit is enforced, and no output is moved aside first.
cd /project || exit
export ALLOT_RUN_DIR=/project/run
export ALLOT_SUCCEEDED=/project/run/attempts/0006-call-lung-chr2/succeeded.tsv
export chantillon=lung
export echantillon=lung
export reads=reads.txt
export region=chr2
export ALLOT_ATTEMPT=1
export ALLOT_CPUS=1
export ALLOT_GPUS=0
export ALLOT_NODES=node0
set -e -o pipefail # The command follows.
mkdir -p out
[ ! -e "hold.$region" ] || sleep 60
echo "call $echantillon $region" >> log

