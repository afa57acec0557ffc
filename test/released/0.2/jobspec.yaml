# A first driver ran everything. A second, with --rerun lung, was cancelled while `call (lung chr2)` ran.
name: released
before: mkdir -p out
tasks:
  - name: sort
    each: samples.csv
    inputs: '{{reads}}'
    outputs: out/{{échantillon}}.txt
    command: echo "sort $echantillon" | tee "out/$echantillon.txt" >> log
  - name: call
    each: { cross: [samples.csv, { region: [chr1, chr2] }] }
    depends_on: { task: sort, by: échantillon }
    tag: '{{échantillon}} {{region}}'
    command: |
      [ ! -e "hold.$region" ] || sleep 60
      echo "call $echantillon $region" >> log
