plugins:
  - { name: retry, options: { retries: 2 } }
  - scale
  - { name: limits, options: { memory: 1 GB } }
  - { name: trace-file, options: { file: trace.txt } }
cluster:
  resources: { type: node, with: [{ type: core, count: 4 }, { type: memory, size: 4 GB }] }
  meters: [{ type: license, id: solver, capacity: 1 }]
causes: { out-of-memory: 'cannot allocate' }
strategy: pack
slurm: { partition: short, maxJobs: 10 }
