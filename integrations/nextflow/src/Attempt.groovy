package allot

import groovy.transform.CompileStatic
import nextflow.processor.ErrorStrategy
import nextflow.processor.TaskHandler

/** One try at a task, with the size that allot gave it. */
@CompileStatic
class Attempt {

    final Map<String, Object> directives
    /** It has less than the pipeline's request, or a plugin has cut it short. */
    volatile boolean reduced
    /** Set once it is submitted. */
    volatile TaskHandler handler
    private final SizedTask task
    private final Request request
    private Map answer
    private Attempt retry

    Attempt(SizedTask task, Request request, Map size) {
        this.task = task
        this.request = request
        directives = request.directivesFor(size)
        reduced = size.reduced
    }

    synchronized boolean hasEnded() {
        return answer != null
    }

    /** The attempt that follows; null until this one has ended in a retry. */
    synchronized Attempt getNext() {
        return retry
    }

    synchronized ErrorStrategy getStrategy() {
        return ErrorStrategy.valueOf(answer.action.toString().toUpperCase(Locale.ROOT))
    }

    /** allot has recorded the refusal, so there is nothing to tell it. */
    synchronized void refuse(Map refusal) {
        answer = refusal
    }

    /** Tells allot that it runs, and kills it if a plugin asks. The thread that answers must not wait for that. */
    void watch() {
        task.client.send('watch', [id: task.id]).thenAccept { Map order ->
            if (order.action == 'stop') {
                setReduced(order.reduced as boolean)
                Thread.startDaemon('allot stop') { getHandler().kill() }
            }
        }
    }

    /** Tells allot, once. For a failure, `own` is what the pipeline would do, and `again` what it would then ask for. */
    synchronized void end(Map outcome, ErrorStrategy own = null, Request again = null, boolean forced = false) {
        if (answer == null) {
            Map failure = own == null ? null : [action: own.name().toLowerCase(Locale.ROOT), request: again?.json, forced: forced]
            answer = task.client.call('end', [id: task.id, outcome: outcome, failure: failure])
            retry = answer.size ? new Attempt(task, again ?: request, (Map) answer.size) : null
        }
    }

    /** Nextflow runs a task again without asking its strategy when the cloud takes its machine away. */
    void endInRerun() {
        Map outcome = Outcomes.ofFailure(handler.task, handler.safeTraceRecord(), handler.task.error)
        end(outcome + [cause: 'preempted'], ErrorStrategy.RETRY, null, true)
    }

}
