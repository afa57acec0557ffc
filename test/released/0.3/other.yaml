tasks:
  - name: plot
    command: echo second > plot.txt
    outputs: [plot.txt]
