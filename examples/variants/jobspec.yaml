# Calls variants in six samples, region by region. It needs bwa, samtools and bcftools.
#   node make-data.mjs
#   allot run jobspec.yaml --dir run --resume --keep-going
name: variants
before: mkdir -p results # On a cluster, also: module load bwa samtools bcftools

tasks:
  - name: index
    inputs: data/ref.fa
    outputs: results/reference
    command: |
      mkdir results/reference
      cp data/ref.fa results/reference/
      bwa index results/reference/ref.fa
      samtools faidx results/reference/ref.fa

  - name: align
    each: samples.csv
    depends_on: index
    inputs: '{{reads}}'
    outputs: results/{{sample}}.sam
    resources: { cpus: 1, memory: 500 MB }
    command: |
      bwa mem -t "$ALLOT_CPUS" -R "@RG\tID:$sample\tSM:$sample" results/reference/ref.fa "$reads" \
        > "results/$sample.sam"
      samtools view "results/$sample.sam" | awk 'END { exit NR == 0 }' # A sample must have reads.

  - name: sort
    each: samples.csv
    depends_on: align
    outputs: ['results/{{sample}}.bam', 'results/{{sample}}.bam.bai']
    command: |
      samtools sort -m 100M -o "results/$sample.bam" "results/$sample.sam"
      samtools index "results/$sample.bam"

  - name: call
    each: { cross: [samples.csv, { region: [chr1, chr2, chr3] }] }
    depends_on: [{ task: sort, by: sample }]
    tag: '{{sample}} {{region}}'
    outputs: results/{{sample}}.{{region}}.bcf
    command: |
      bcftools mpileup -Ou -f results/reference/ref.fa -r "$region" "results/$sample.bam" |
        bcftools call -mv -Ob -o "results/$sample.$region.bcf"

  - name: gather
    each: samples.csv
    depends_on: [{ task: call, by: sample }]
    outputs: ['results/{{sample}}.vcf.gz', 'results/{{sample}}.vcf.gz.csi']
    command: |
      awk -F'\t' '{ print "results/" $2 "." $NF ".bcf" }' "$ALLOT_SUCCEEDED" |
        xargs bcftools concat -Oz -o "results/$sample.vcf.gz"
      bcftools index "results/$sample.vcf.gz"

  - name: merge
    depends_on: gather
    allow_failed: true
    outputs: results/all.vcf
    command: |
      awk -F'\t' '{ print "results/" $2 ".vcf.gz" }' "$ALLOT_SUCCEEDED" |
        xargs bcftools merge -o results/all.vcf
