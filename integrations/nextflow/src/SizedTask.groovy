package allot

import groovy.transform.CompileStatic
import nextflow.processor.TaskRun
import nextflow.script.ScriptType

/** What the attempts of one task share. Nextflow makes a new `TaskRun` for each. */
@CompileStatic
class SizedTask {

    final String id
    final SizedProcess process
    /** The failures that allot caused, and those of them that Nextflow counts as waits past `maxSubmitAwait`. */
    int excused
    int excusedWaits
    boolean lackedPs
    private final TaskRun run
    private volatile Map description

    SizedTask(TaskRun run, SizedProcess process) {
        this.id = run.id.toString()
        this.run = run
        this.process = process
    }

    ScriptType getType() {
        return run.type
    }

    /** The value that Nextflow would give a task's property, had allot caused no failure. */
    Object withoutExcused(String property, Object value) {
        if (value !instanceof Integer) {
            return value
        }
        int count = value as int
        switch (property) {
            case 'attempt': return Math.max(1, count - excused)
            case 'submitAttempt': return Math.max(1, count - excusedWaits)
            case 'retryCount': return Math.max(0, count - excused)
            case 'errorCount': return count - process.excused.get()
            default: return value
        }
    }

    /** Notes what plugins are to see. Measuring files may be slow, so it is for the process's own threads. */
    void describe(SizedConfig config, Map<String, Object> variables) {
        PipelineConfig own = config.pipelineConfig()
        Map<String, Object> inputs = variables.findAll { String name, Object value -> name != 'task' && name != '$' }
        TaskData data = new TaskData(inputs)
        Map shared = process.sharedFacts(run, inputs)
        String container = own.textOf('container').find(/^(?!false$)\S+$/)
        description = [
            name: run.processor.name,
            tag: own.textOf('tag').trim() ?: null,
            labels: run.processor.config.getLabels()*.toString(),
            inputSize: data.inputSize(),
            readsCpus: config.mayReadCpus(),
            variant: shared.variant,
            image: run.isContainerEnabled() ? container : null,
            data: data.toJson() + [params: shared.params, ext: TaskData.asJson(own.extValues()), container: container],
        ]
    }

    Attempt firstAttempt(PipelineConfig own) {
        Request request = new Request(own, process)
        return new Attempt(this, request, process.client.call('size', [id: id, task: description, request: request.toJson()]))
    }

}
