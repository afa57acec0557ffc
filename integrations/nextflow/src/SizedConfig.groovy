package allot

import groovy.transform.CompileStatic
import nextflow.processor.ErrorStrategy
import nextflow.processor.TaskConfig
import nextflow.processor.TaskContext
import nextflow.processor.TaskHandler
import nextflow.processor.TaskProcessor
import nextflow.processor.TaskRun

import java.nio.file.Path

/**
 * The `task` that a script sees. Its entries stay the pipeline's own directives and counters, and it answers
 * for resources and for a failure from allot. The fields have a prefix, since scripts can see them too.
 */
@CompileStatic
class SizedConfig extends TaskConfig implements Cloneable {

    private final SizedTask allotTask
    private Attempt allotAttempt
    private TaskScript allotScript
    private Throwable allotError
    /** While it is set, this notes here what is asked for. */
    private Set<String> allotReads
    /** It is the retry of a failure that allot caused, and starts from where that attempt did. */
    private boolean allotRepeats
    private boolean allotIsRetry
    private boolean allotHasExited

    SizedConfig(TaskConfig own, SizedTask task) {
        super(own)
        allotTask = task
    }

    static SizedConfig of(TaskHandler handler) {
        return (SizedConfig) handler.task.config
    }

    SizedTask sizedTask() {
        return allotTask
    }

    /** Null until the task is first sized. */
    Attempt currentAttempt() {
        return allotAttempt
    }

    /** Call it as Nextflow hands the task to its executor. It does so again, with no failure, when a machine is taken away. */
    void prepareToWait() {
        if (allotAttempt == null) {
            allotTask.describe(this, allotScript == null ? ((TaskContext) getBinding()).getHolder() : allotScript.variables)
        } else if (allotAttempt.handler != null) {
            allotAttempt.endInRerun()
            allotAttempt = allotAttempt.next
        }
    }

    /** Settles the attempt's size, afresh if it has one. Until then this answers with the pipeline's request. */
    void sizeAttempt() {
        if (allotAttempt == null) {
            allotAttempt = allotTask.firstAttempt(pipelineConfig())
        } else if (allotAttempt.isRerun) {
            return
        } else if (allotAttempt.directives != null) {
            allotAttempt.resize(allotAttempt.request)
        }
        allotAttempt.directives = new Vetting(this, allotScript, allotAttempt).settle()
        // Nextflow remembers the directives that it has read.
        setContext(getBinding())
    }

    /** Gives the task its script at the attempt's size. It throws what the script throws. */
    void renderInto(TaskRun task) {
        String text = allotAttempt.isRerun ? null : allotScript?.changeTo(allotAttempt.directives, this)
        if (text != null) {
            Internals.setScript(task, text)
        }
        allotAttempt.isSampled = allotTask.process.metrics.prepare(task, allotTask.process)
    }

    /** The config as it is without allot, but for these entries. */
    PipelineConfig pipelineConfig(Map<String, Object> entries = [:]) {
        return new PipelineConfig(getTarget() + entries, (TaskContext) getBinding())
    }

    /** False only once the script has been rendered, and neither it nor what runs around it has asked for `cpus`. */
    boolean mayReadCpus() {
        if (allotScript == null || 'cpus' in allotScript.reads) {
            return true
        }
        PipelineConfig own = pipelineConfig()
        return ['beforeScript', 'afterScript', 'containerOptions'].any { String directive -> 'cpus' in own.sourcesOf(directive) }
    }

    /** What the `script` block gives at the pipeline's request. The task's hash is made from that. */
    Object render(TaskProcessor processor, Closure<?> block) {
        TaskContext context = (TaskContext) getBinding()
        if (allotRepeats) {
            TaskScript.setVariables(this, context, allotScript.variables)
            allotRepeats = false
        }
        allotScript = new TaskScript(processor, block, this, context)
        allotReads = allotScript.reads
        setContext(context)
        try {
            return allotScript.renderOwn(this)
        } finally {
            allotReads = null
            setContext(context)
        }
    }

    /** A retry starts as a clone. */
    @Override
    TaskConfig clone() {
        SizedConfig copy = (SizedConfig) super.clone()
        copy.@allotError = null
        copy.@allotHasExited = false
        if (allotError != null) {
            copy.@allotAttempt = allotAttempt.next
            copy.@allotIsRetry = true
            if (allotAttempt.excused && allotScript != null) {
                copy.setTarget(new HashMap<>(allotScript.entries))
                copy.@allotRepeats = true
            }
        }
        return copy
    }

    @Override
    Object getValue(Object key) {
        allotReads?.add(key.toString())
        Map<String, Object> directives = allotAttempt?.directives
        return directives?.containsKey(key) ? directives[key] : super.getValue(key)
    }

    /** A script reads properties, where Nextflow calls getters. */
    @Override
    Object getProperty(String name) {
        if (name == 'attempt') {
            return super.getAttempt()
        }
        return name in ['beforeScript', 'clusterOptions'] ? get(name) : super.getProperty(name)
    }

    /** Nextflow keeps a retry out of job arrays by this number. */
    @Override
    Integer getAttempt() {
        return allotIsRetry && getArray() > 0 ? Math.max(2, super.getAttempt()) : super.getAttempt()
    }

    /** It is not part of the task's hash, and nor are the cluster's options. */
    @Override
    String getBeforeScript() {
        if (allotAttempt == null) {
            return super.getBeforeScript()
        }
        String sampler = allotAttempt.isSampled ? Sampler.scriptFor(((Path) get('workDir')).resolve(TaskRun.CMD_TRACE)) : null
        return [super.getBeforeScript(), KillWatch.scriptFor(allotAttempt, allotTask.process.capacity != null), sampler].findAll().join('\n')
    }

    @Override
    Object getClusterOptions() {
        return ClusterOptions.around(super.getClusterOptions(), [], allotAttempt?.flags ?: [] as List<String>)
    }

    /** Nextflow sets `exitStatus` before it collects outputs, and `previousException` just before it asks for the strategy. */
    @Override
    Object put(String key, Object value) {
        if (allotAttempt?.handler != null && key == 'previousException') {
            allotError = (Throwable) value
        } else if (allotAttempt?.handler != null && key == 'exitStatus' && !allotHasExited) {
            allotHasExited = true
            if (value == 0 && allotAttempt.needsProof() && allotAttempt.handler.task.error == null) {
                new Proof(allotTask, allotAttempt).check()
            }
        } else if (allotRepeats && key in ['attempt', 'submitAttempt']) {
            return null
        }
        return super.put(key, allotTask == null ? value : allotTask.withoutExcused(key, value))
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
