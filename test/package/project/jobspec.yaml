tasks:
  - { name: hello, each: 'jobspec.y*', command: echo hello, resources: { memory: 120 MB } }
