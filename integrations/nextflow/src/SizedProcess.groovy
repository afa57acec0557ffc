package allot

import groovy.transform.CompileStatic
import nextflow.executor.AbstractGridExecutor
import nextflow.processor.TaskProcessor
import nextflow.processor.TaskRun

import java.nio.file.FileSystems
import java.util.concurrent.atomic.AtomicInteger

/** What the tasks of one process share. */
@CompileStatic
class SizedProcess {

    final Client client
    final Metrics metrics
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
    private Map shared

    SizedProcess(TaskProcessor processor, Client client, Metrics metrics) {
        this.client = client
        this.metrics = metrics
        capacity = Internals.capacityOf(((Gate) processor.executor.monitor).monitor)
        isRemote = processor.executor.workDir.fileSystem != FileSystems.default
        scheduler = processor.executor instanceof AbstractGridExecutor ? processor.executor.name : null
    }

    /** Its `variant`, and the pipeline's `params`. They are worked out from its first task. */
    synchronized Map sharedFacts(TaskRun task, Map<String, Object> inputs) {
        shared = shared ?: [variant: Variant.of(task, inputs), params: TaskData.asJson(task.processor.session.getParams())]
        return shared
    }

}
