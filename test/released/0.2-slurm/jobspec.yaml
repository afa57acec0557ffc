name: released
tasks:
  - name: end
    each: [0, 3]
    command: until [ -e go ]; do sleep 0.1; done; echo "ending with $item" >&2; exit $item
