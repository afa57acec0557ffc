# The driver was killed while `collected` and `grows` ran. `collected` then ended, and `grows` was killed.
name: released
tasks:
  - { name: done, each: samples.csv, inputs: ['{{reads}}'], command: 'echo done >> log' }
  - { group: held }
  - name: grows
    resources: { memory: 100 MB }
    consumes: [{ type: license, id: solver, amount: 1 }]
    command: |
      echo "grows $ALLOT_MEMORY_MB" >> log
      [ "$ALLOT_ATTEMPT" = 3 ] || exit 137
      [ -e resumed ] || sleep 60
  - { name: merge, depends_on: [done, held, grows], command: 'echo merge >> log' }
groups:
  - name: held
    resources: { cpus: 1 }
    tasks: [{ name: collected, command: 'echo collected >> log; sleep 4' }]
