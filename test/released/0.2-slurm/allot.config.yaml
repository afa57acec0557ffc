slurm: { arraySize: 10, fit: false }
