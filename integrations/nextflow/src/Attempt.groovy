package allot

import groovy.transform.CompileStatic
import nextflow.processor.ErrorStrategy
import nextflow.processor.TaskHandler

import java.nio.file.Path
import java.util.concurrent.CompletableFuture

/** One try at a task, with the size that allot gave it. */
@CompileStatic
class Attempt {

    /** Completes once allot has recorded it. */
    final CompletableFuture<Void> ended = new CompletableFuture<>()
    /** Those in which it differs from the pipeline's own. Null until it has been vetted. */
    volatile Map<String, Object> directives
    /** It has less than the pipeline's request, or a plugin has cut it short. */
    volatile boolean reduced
    /** Set once it is submitted. */
    volatile TaskHandler handler
    /** Where the scheduler writes about a member of a job array. */
    volatile Path schedulerLog
    /** The scheduler refused its job array, perhaps for what allot gave another member, or would never have started its job. */
    volatile boolean refusedByScheduler
    /** Nextflow runs the last attempt's script again, so it has that size. */
    volatile boolean isRerun
    /** Its wrapper has the `Sampler`. */
    volatile boolean isSampled
    /** allot caused its failure, so the pipeline must not learn of it. */
    volatile boolean excused
    private final SizedTask task
    private Request request
    private Map size
    private Map answer
    private Attempt retry

    Attempt(SizedTask task, Request request, Map size) {
        this.task = task
        setSize(request, size)
    }

    Request getRequest() {
        return request
    }

    /** It has more than the pipeline's request, or another queue or flags, so a scheduler may refuse it. */
    boolean isRaised() {
        return size.raised
    }

    List<String> getFlags() {
        return (size.flags ?: []) as List<String>
    }

    void resize(Request revised) {
        setSize(revised, task.process.client.call('resize', [id: task.id, request: revised.toJson()]))
    }

    /**
     * The directives for its size, given the amounts that the pipeline's own would give now. One that
     * the policy left alone is left out, so that it follows those that it is computed from.
     */
    Map<String, Object> directivesBeside(Map<String, Object> own) {
        Map given = (Map) size.resources
        Map<String, Object> changed = [:]
        for (String field : Request.RESOURCES - ((size.stated ?: []) as List<String>)) {
            if (given[field] != request.amounts[field] || given[field] != own[field]) {
                changed[field] = request.directiveFor(field, given[field])
            }
        }
        if (size.queue) {
            changed.queue = size.queue
        }
        return changed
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
        ended.complete(null)
    }

    /** Tells allot that it runs, and kills it if a plugin asks. The thread that answers must not wait for that. */
    void watch() {
        task.process.client.send('watch', [id: task.id]).thenAccept { Map order ->
            if (order.action == 'stop') {
                setReduced(true)
                Thread.startDaemon('allot stop') { getHandler().kill() }
            }
        }
    }

    /** Tells allot, once. For a failure, `own` is what the pipeline would do, and `again` what it would then ask for. */
    synchronized void end(Map outcome, ErrorStrategy own = null, Request again = null, boolean forced = false) {
        if (answer == null) {
            Map failure = own == null ? null : [action: own.name().toLowerCase(Locale.ROOT), request: again?.toJson(), forced: forced]
            failure?.put('refusedInArray', refusedByScheduler)
            answer = task.process.client.call('end', [id: task.id, outcome: outcome, failure: failure])
            retry = answer.size ? new Attempt(task, again == null || reduced ? request : again, (Map) answer.size) : null
            ended.complete(null)
        }
    }

    /** Nextflow runs the same script again, without asking its strategy, when a machine is taken away. */
    synchronized void endInRerun() {
        Map outcome = Outcomes.ofFailure(this, handler.task.error)
        end(outcome + [cause: 'preempted'], ErrorStrategy.RETRY, null, true)
        retry.directives = directives
        retry.isRerun = true
    }

    /** With less than the pipeline asks for, by a policy or by a cap, its exit 0 is not enough. */
    boolean needsProof() {
        return reduced || size.capped
    }

    private void setSize(Request request, Map size) {
        this.request = request
        this.size = size
        reduced = size.reduced
    }

}
