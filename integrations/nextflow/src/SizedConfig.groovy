package allot

import groovy.transform.CompileStatic
import nextflow.processor.ErrorStrategy
import nextflow.processor.TaskConfig
import nextflow.processor.TaskContext

/**
 * The `task` that a script sees. Its entries stay the pipeline's own directives, and it answers for
 * resources and for a failure from allot. The fields have a prefix, since scripts can see them too.
 */
@CompileStatic
class SizedConfig extends TaskConfig implements Cloneable {

    private final SizedTask allotTask
    private Attempt allotAttempt
    private Throwable allotError

    SizedConfig(TaskConfig own, SizedTask task) {
        super(own)
        allotTask = task
    }

    SizedTask sizedTask() {
        return allotTask
    }

    Attempt currentAttempt() {
        if (allotAttempt == null) {
            allotAttempt = allotTask.firstAttempt(this)
        }
        return allotAttempt
    }

    boolean isSizedBelowRequest() {
        return allotAttempt?.reduced
    }

    /** Moves on to the attempt that allot gave in answer to this one's end. */
    void advance() {
        allotAttempt = allotAttempt.next
        setContext(getBinding())
    }

    /** The config as it is without allot. It has a context and an `ext` of its own, so that `task` means it there. */
    TaskConfig pipelineConfig(Map<String, Object> counters = [:]) {
        TaskConfig own = new TaskConfig(getTarget() + counters)
        return own.setContext(((TaskContext) getBinding()).clone())
    }

    /** A retry starts as a clone. */
    @Override
    TaskConfig clone() {
        SizedConfig copy = (SizedConfig) super.clone()
        copy.@allotError = null
        if (allotError != null) {
            copy.@allotAttempt = allotAttempt.next
        }
        return copy
    }

    /** Nextflow remembers what this gives, which must not be a resource that was read before sizing. */
    @Override
    Object get(String key) {
        return key in Request.DIRECTIVES || key == 'queue' ? getValue(key) : super.get(key)
    }

    @Override
    Object getValue(Object key) {
        if ((key in Request.DIRECTIVES || key == 'queue') && allotTask.pastGuard) {
            Map<String, Object> directives = currentAttempt().directives
            if (directives.containsKey(key)) {
                return directives[key]
            }
        }
        return super.getValue(key)
    }

    /** Only the hasher calls this, for each `task.ext` that the script reads. */
    @Override
    Object eval(String path) {
        return pipelineConfig().eval(path)
    }

    /** Nextflow sets `previousException` just before it asks for the strategy. */
    @Override
    Object put(String key, Object value) {
        if (key == 'previousException' && allotAttempt?.handler != null) {
            allotError = (Throwable) value
        }
        return super.put(key, value)
    }

    @Override
    ErrorStrategy getErrorStrategy() {
        if (allotError == null) {
            return super.getErrorStrategy()
        }
        if (!allotAttempt.hasEnded()) {
            new Failure(this, allotError).report()
        }
        return allotAttempt.strategy
    }

    /** Once allot has decided on a retry, no count may stop it. Scripts still read the pipeline's own. */
    @Override
    int getMaxRetries() {
        return allotError == null ? super.getMaxRetries() : Integer.MAX_VALUE
    }

    @Override
    int getMaxErrors() {
        return allotError == null ? super.getMaxErrors() : -1
    }

}
