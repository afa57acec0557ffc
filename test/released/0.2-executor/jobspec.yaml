name: released
tasks:
  - name: train
    command: [train]
    account: lab
    annotations: { study: liver }
    resources: { cpus: 0.5 }
    executorOptions: { elsewhere: { image: alpine } }
