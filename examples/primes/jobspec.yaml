# Counts primes with a sieve that takes a byte for each odd number. Every task declares 100 MB,
# which is too little for the largest: it is killed, and `retry` and `scale` try it again with more.
name: primes

resources:
  small: { cpus: 1, memory: 100 MB }

tasks:
  - name: sieve
    tag: 1e6
    command: [node, sieve.mjs, 1e6]
    resources: small

  - name: sieve
    tag: 2e7
    command: [node, sieve.mjs, 2e7]
    resources: small

  - name: sieve
    tag: 4e8
    command: [node, sieve.mjs, 4e8]
    resources: small

  - name: report
    depends_on: sieve
    command: cat "$ALLOT_RUN_DIR"/primes-*.txt
    resources: small
