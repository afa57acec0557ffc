// Calls variants in twelve simulated samples, with bwa, samtools, seqtk and bcftools.
// It knows nothing of allot, and asks for memory as generously as most pipelines do.

process GENOME {
    label 'process_low'

    output:
    path 'genome.fa'

    script:
    """
    awk 'BEGIN {
        print ">chr1"
        for (i = 1; i <= ${params.bases}; i++) {
            x = (x * 16807 + 1) % 2147483647
            printf "%s%s", substr("ACGT", int(x / 536870912) + 1, 1), i % 80 ? "" : "\\n"
        }
    }' > genome.fa
    """
}

process INDEX {
    label 'process_high'

    input:
    path genome

    output:
    path 'index'

    script:
    """
    mkdir index
    bwa index -p index/genome ${genome}
    """
}

process READS {
    label 'process_low'
    tag "sample${sample}"

    input:
    val sample
    path genome

    output:
    tuple val(sample), path('raw_{1,2}.fq')

    script:
    """
    wgsim -S ${sample} -N ${(params.bases * (12 + sample) / 600) as int} -1 100 -2 100 -e 0.002 \\
        ${genome} raw_1.fq raw_2.fq > mutations.txt
    """
}

process TRIM {
    label 'process_low'
    tag "sample${sample}"

    input:
    tuple val(sample), path(reads)

    output:
    tuple val(sample), path('trimmed_{1,2}.fq')

    script:
    """
    seqtk trimfq -b 3 -e 3 ${reads[0]} > trimmed_1.fq
    seqtk trimfq -b 3 -e 3 ${reads[1]} > trimmed_2.fq
    """
}

process ALIGN {
    label 'process_high'
    tag "sample${sample}"

    input:
    tuple val(sample), path(reads)
    path index

    output:
    tuple val(sample), path('sorted.bam')

    script:
    """
    bwa mem -t ${task.cpus} -K 10000000 ${index}/genome ${reads} |
        samtools sort -m ${task.memory.toMega().intdiv(2)}M -o sorted.bam
    """
}

process CALL {
    label 'process_high'
    tag "sample${sample}"
    publishDir params.outdir, mode: 'copy'

    input:
    tuple val(sample), path(bam)
    path genome

    output:
    path "sample${sample}.vcf"

    script:
    """
    bcftools mpileup --no-version -f ${genome} ${bam} |
        bcftools call --no-version -mv -o sample${sample}.vcf
    """
}

workflow {
    def genome = GENOME()
    def reads = TRIM(READS(channel.of(1..params.samples), genome))
    CALL(ALIGN(reads, INDEX(genome)), genome)
}
