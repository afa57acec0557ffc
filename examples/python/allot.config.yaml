plugins:
  - name: tower
    options: { table: { default: { cpus: 1, memory: 128 MB } } }
cluster:
  resources:
    - type: node
      with: [{ type: core, count: 2 }, { type: memory, size: 1 GB }]
