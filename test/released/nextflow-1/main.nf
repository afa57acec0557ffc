process ALIGN {
    tag "$sample"
    memory 2.GB

    input:
    val sample

    script:
    """
    [ $sample = liver ] || [ ${task.memory.toGiga()} -ge 4 ] || exit 137
    """
}

workflow {
    ALIGN(Channel.of('liver', 'lung'))
}
