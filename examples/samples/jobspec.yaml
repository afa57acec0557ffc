# Three steps for each row of samples.csv, and a merge of the rows that got through.
name: samples

resources:
  small: { cpus: 1, memory: 100 MB, time: 5m }

tasks:
  - name: simulate
    each: samples.csv
    resources: small
    command: |
      mkdir -p results
      awk -v reads="$reads" -v gc="$gc" 'BEGIN {
        srand(reads)
        for (read = 0; read < reads; read++) {
          for (left = 20 + rand() * 80; left > 0; left--)
            printf "%s", substr(rand() < gc ? "GC" : "AT", 1 + int(rand() * 2), 1)
          print ""
        }
      }' > "results/$sample.reads"

  - name: filter
    each: samples.csv
    depends_on: simulate
    inputs: ['results/{{sample}}.reads']
    resources: small
    command: grep -E '.{50}' "results/$sample.reads" > "results/$sample.long"

  - name: count
    each: samples.csv
    depends_on: filter
    inputs: ['results/{{sample}}.long']
    resources: small
    command: tr -cd GC < "results/$sample.long" | wc -c > "results/$sample.count"

  - name: merge
    depends_on: count
    allow_failed: true
    resources: small
    command: |
      cut -f2 "$ALLOT_SUCCEEDED" | sort | while read -r sample; do
        printf '%s\t%d\n' "$sample" $(cat "results/$sample.count")
      done > results/gc.tsv
