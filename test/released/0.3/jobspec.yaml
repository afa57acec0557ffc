tasks:
  - name: count
    command: echo count >> log; echo "signed in with $API_TOKEN"; echo 3 > count.txt
    outputs: [count.txt]
  - name: plot
    command: echo plot >> log; echo first > plot.txt
    outputs: [plot.txt]
