tasks:
  - { name: hello, command: echo hello, resources: { memory: 120 MB } }
