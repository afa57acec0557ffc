package allot

import groovy.transform.CompileStatic
import groovy.util.logging.Slf4j
import nextflow.processor.TaskRun
import nextflow.script.ScriptType

import java.nio.file.FileVisitOption
import java.nio.file.Files
import java.nio.file.Path
import java.util.stream.Stream

/** What the attempts of one task share. Nextflow makes a new `TaskRun` for each. */
@Slf4j(category = 'nextflow.allot')
@CompileStatic
class SizedTask {

    private static final int MOST_FILES_IN_A_FOLDER = 1000

    final String id
    final SizedProcess process
    /** The failures that allot caused, and those of them that Nextflow counts as waits past `maxSubmitAwait`. */
    int excused
    int excusedWaits
    boolean lackedPs
    private final TaskRun run
    private Attempt first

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

    /** Until its script is taken up, a task is the pipeline's own: `when` decides as it does without allot. */
    boolean isPastGuard() {
        return run.code != null
    }

    /** A task is sized only when something asks, so one that is cached may never be. */
    synchronized Attempt firstAttempt(SizedConfig config) {
        if (first == null) {
            PipelineConfig own = config.pipelineConfig()
            Request request = new Request(own, process)
            List<String> labels = run.processor.config.getLabels()*.toString()
            Map task = [name: run.processor.name, tag: own.textOf('tag').trim() ?: null, labels: labels, inputSize: inputSize()]
            task.readsCpus = config.mayReadCpus()
            first = new Attempt(this, request, process.client.call('size', [id: id, task: task, request: request.toJson()]))
        }
        return first
    }

    synchronized void discard() {
        if (first != null) {
            process.client.send('discard', [id: id])
        }
    }

    private static long sizeOf(Path path) {
        if (!Files.isDirectory(path)) {
            return Files.size(path)
        }
        return Files.walk(path, FileVisitOption.FOLLOW_LINKS).withCloseable { Stream<Path> paths ->
            paths.filter { Path one -> Files.isRegularFile(one) }.limit(MOST_FILES_IN_A_FOLDER).mapToLong { Path one -> Files.size(one) }.sum()
        }
    }

    /** Null if there are no files, or one cannot be measured. */
    private Long inputSize() {
        try {
            return Internals.inputsOf(run).sum { Path path -> sizeOf(path) } as Long
        } catch (IOException | RuntimeException error) {
            log.debug "allot goes without an input size: ${error}"
            return null
        }
    }

}
