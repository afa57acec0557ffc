package allot

import groovy.transform.CompileStatic
import nextflow.executor.AbstractGridExecutor
import nextflow.processor.TaskProcessor

import java.nio.file.FileSystems
import java.util.concurrent.atomic.AtomicInteger

/** What the tasks of one process share. */
@CompileStatic
class SizedProcess {

    final Client client
    /** Null for any executor but the local one. */
    final Map capacity
    /** Null for an executor that takes no `clusterOptions`. */
    final String scheduler
    /** Its tasks run in a cloud, from which only their outputs come back. */
    final boolean isRemote
    /** The failures that allot caused, which the pipeline's own counters must not see. */
    final AtomicInteger excused = new AtomicInteger()
    /** One of its tasks went where kills for lack of memory are not counted. */
    volatile boolean unwatchable

    SizedProcess(TaskProcessor processor, Client client) {
        this.client = client
        capacity = Internals.capacityOf(((Gate) processor.executor.monitor).monitor)
        isRemote = processor.executor.workDir.fileSystem != FileSystems.default
        scheduler = processor.executor instanceof AbstractGridExecutor ? processor.executor.name : null
    }

}
